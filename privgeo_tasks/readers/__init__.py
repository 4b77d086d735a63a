"""Reading sources: one module for each format, and the rules by which text becomes values."""

from privgeo_tasks.readers.source import WKB, OpenSource, X, Y

__all__ = ["WKB", "OpenSource", "X", "Y"]
