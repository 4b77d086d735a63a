"""Reading sources: one module for each format, and the rules by which text becomes values."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name == "OpenSource":
        return getattr(import_module(f"{__name__}.source"), name)
    raise AttributeError(name)
