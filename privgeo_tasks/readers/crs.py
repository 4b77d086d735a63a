"""What a file says of its CRS, beside what the contract says."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pyproj import CRS

from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.projection import parse_crs


def defined_crs(stored: Any) -> CRS | None:
    """Return a file's CRS, or None if it has none, or only a stand-in that does not place it on the Earth."""
    with suppress(InputError):
        if stored is not None and not (crs := parse_crs(stored, "")).name.lower().startswith("undefined"):
            return crs
    return None


def refuse_other_srids(srids: Iterable[int], expected: Any, name: str) -> None:
    """Refuse geometries that carry the SRID of another CRS. One that PROJ does not know, such as 0, says nothing."""
    for srid in sorted(srids):
        carried = defined_crs(f"EPSG:{srid}") or defined_crs(f"ESRI:{srid}")
        if carried and (crs := defined_crs(expected)) and carried != crs:
            raise InputError(
                f"source.crs is {crs.name!r}, but geometries in {name} carry the SRID of another CRS. "
                "Write that one as source.crs. If they carry several, transform them to one.",
                f"It is {carried.to_string()}, {carried.name!r}.",
            )
