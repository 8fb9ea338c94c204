"""Invertible maps that move the data towards N(0, I), with their log-Jacobians."""

from dentropy.transforms.fit import fit_map, sample_rows
from dentropy.transforms.map import Map, Mapped, scaling_map

__all__ = ["Map", "Mapped", "fit_map", "sample_rows", "scaling_map"]
