"""Finding a table's header, and columns by their names."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import pairwise, product

from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.readers.spellings import folded

MAX_TITLE_ROWS = 50
MAX_NAMES_SHOWN = 60
GEOMETRY_NAMES = ("geometry", "geom", "the_geom", "wkt", "wkb", "wkb_geometry", "geometry_wkt", "wkt_geom")
LONLAT_NAMES = (
    *product(("longitude", "lon", "lng", "long"), ("latitude", "lat")),
    ("longitud", "latitud"),
    ("longitudine", "latitudine"),
    ("längengrad", "breitengrad"),
)
PLANE_NAMES = (
    *(("x", "y"), ("easting", "northing"), ("eastings", "northings"), ("xcoord", "ycoord"), ("coordx", "coordy")),
    *(("xcoordinate", "ycoordinate"), ("rechtswert", "hochwert"), ("east", "north")),
)


def matching(columns: Iterable[str], name: str) -> list[str]:
    """Return the columns of that name. An exact match wins; failing that, spaces and letter case are overlooked."""
    near = [column for column in columns if folded(column) == folded(name)]
    return [column for column in near if column == name] or near


def find_column(columns: Sequence[str], name: str, file_name: str) -> str:
    """Return the one column of that name, or refuse the file."""
    matches = matching(columns, name)
    if len(matches) > 1:
        raise InputError(f"{file_name} has more than one column {name!r}. Rename all but one.")
    if not matches:
        # A file with no header would have a record here, so its names are for the custodian only.
        close = get_close_matches(name, columns, n=1)
        listed = ", ".join(repr(column[:80]) for column in columns[:MAX_NAMES_SHOWN])
        hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are: {listed}."
        raise InputError(f"{file_name} has no column {name!r}.", hint)
    return matches[0]


def usual_geometry(columns: Sequence[str]) -> str | None:
    """Return the column that has a usual name for geometry, if there is one."""
    return next((column for name in GEOMETRY_NAMES for column in matching(columns, name)), None)


def usual_coordinates(columns: Sequence[str], pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """List the columns whose names differ only in the words of a pair, as `Pickup_Lon` and `Pickup_Lat` do.

    A word of three letters or more may also end a longer one, as in `INTPTLON`. The plainest names come first.
    """
    by_words, found = {" ".join(words(column)): column for column in columns}, {}
    for east, north in pairs:
        word = re.compile(rf"{east}\b" if len(east) > 2 else rf"\b{east}\b")
        for name in by_words:
            if (partner := word.sub(north, name)) != name and partner in by_words:
                found[name] = by_words[name], by_words[partner]
    return [found[name] for name in sorted(found, key=lambda name: len(name.split()))]


def words(name: str) -> list[str]:
    """Split a name into words, alike for `hostID`, `host_id` and `Host Id`."""
    spaced = ""
    for before, letter in pairwise(f" {name}"):
        if (letter.isupper() and before.islower()) or letter.isdigit() != before.isdigit():
            spaced += " "
        spaced += letter if letter.isalnum() else " "
    return folded(spaced).split()


def names_location(row: Sequence[str], source: Source) -> bool:
    """Whether a row holds the declared names of the location, or else usual ones."""
    if declared := [name for name in (source.x, source.y, source.geometry, source.area) if name]:
        return all(matching(row, name) for name in declared)
    return bool(usual_geometry(row) or usual_coordinates(row, LONLAT_NAMES + PLANE_NAMES))


def find_header(rows: Sequence[Sequence[str]], source: Source) -> int:
    """Return the index of the first row that names the location.

    With none, the file will be refused, and the fullest row is taken, since it best says why.
    """
    for index, row in enumerate(rows):
        if names_location(row, source):
            return index
    return max(range(len(rows)), key=lambda index: sum(map(bool, rows[index])))
