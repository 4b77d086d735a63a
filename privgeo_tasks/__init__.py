"""Differentially private releases of geodata."""

__version__ = "0.1.0"
