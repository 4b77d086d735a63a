"""Refusing work that needs an optional package which is not installed."""

from importlib.util import find_spec

from privgeo_tasks.errors import InputError


def require_opacus() -> None:
    if find_spec("opacus") is None:
        raise InputError("Opacus is not installed. Install privgeo with its extra: privgeo[opacus].")
