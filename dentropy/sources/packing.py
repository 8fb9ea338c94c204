"""The CF conventions by which xarray and netCDF pack numbers and mark missing ones."""

import base64
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Packing(NamedTuple):
    """A stored value stands for ``value * scale + offset``, unless it is one of ``missing``."""

    dtype: np.dtype
    scale: float = 1.0
    offset: float = 0.0
    missing: tuple[float, ...] = ()

    @classmethod
    def of(cls, attributes: Mapping[str, Any], dtype: np.dtype) -> "Packing":
        """The packing that a variable's attributes declare."""
        if " since " in str(attributes.get("units")):
            return cls(np.dtype("M8[s]"))
        if dtype.kind not in "fiu":
            return cls(dtype)
        marks = [
            attributes[key] for key in ("_FillValue", "missing_value") if attributes.get(key) is not None
        ]
        missing = [_number(mark) for listed in marks for mark in np.ravel(listed).tolist()]
        if dtype.kind == "i" and attributes.get("_Unsigned") == "true":
            dtype = np.dtype(f"u{dtype.itemsize}")
        scale, offset = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
        return cls(dtype, float(np.squeeze(scale)), float(np.squeeze(offset)), tuple(missing))

    @property
    def changes_values(self) -> bool:
        """Whether the stored numbers differ from those they stand for."""
        return (self.scale, self.offset) != (1, 0)

    @property
    def precision(self) -> np.dtype:
        """The dtype that describes the values. Unpacked floats no longer fit the one they were stored in."""
        return np.dtype(float) if self.changes_values and self.dtype.kind == "f" else self.dtype

    @property
    def step(self) -> float | None:
        """The distance between the values that can be stored, if they are packed integers."""
        return abs(self.scale) if self.changes_values and self.dtype.kind in "iu" else None


def _number(mark: Any) -> float:
    """A mark from JSON, where xarray writes a float in Zarr format 3 as base64."""
    if isinstance(mark, str):
        return struct.unpack("<d", base64.b64decode(mark))[0] if mark.endswith("=") else float(mark)
    return mark
