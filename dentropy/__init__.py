"""Rényi and Shannon entropy from samples, in high dimensions and beyond memory."""

__version__ = "0.1.0"
