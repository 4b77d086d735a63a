"""The commented contract that `privgeo init` prints."""

import json
import re
from collections.abc import Iterator

from privgeo_tasks.confidential.ingest.sketch import Guess, Sketch, sketch_source
from privgeo_tasks.contract.extracts import find_files
from privgeo_tasks.contract.loading import NOTHING, UNDECIDED
from privgeo_tasks.contract.model import MAX_COLUMNS
from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers.problems import NEEDS_DATE_ORDER, NEEDS_DECIMAL

COMMENT_COLUMN = 26
OTHER_TOPOLOGIES = ("", "or network, if lines must stay joined", "or coverage, if polygons tile; or disjoint")

INTRODUCTION = f"""\
# Replace each {UNDECIDED}, and confirm each guess. Then, with this file's name:
#   privgeo check   counts what would be dropped, for free
#   privgeo plan    predicts the accuracy, for free
#   privgeo run     spends ε and makes the release
# All that you write here is published: take it from public knowledge, never from the records.
"""
COLUMNS_ADVICE = """\
# Only the columns listed here are released, and fewer columns come out more accurately.
# Where you know them, add `bounds: [0, 100]` to numbers and dates, and `values: [a, b]` to categories.
# Otherwise they are found with a part of ε, and rare categories become `other`.
# With `nullable`, NA and None become nulls unless `values` lists them. Add other codes as `missing: [-999]`.
"""


def first_contract(source: Source) -> str:
    """Return the text of a contract for the source, with guesses marked and decisions left open."""
    sketch = sketch_source(source, find_files(source.path) if source.path else [])
    lines = [
        INTRODUCTION,
        _line(f"dataset: {UNDECIDED}", "the budget's name, such as house-sales; one for all files on the same people"),
        "source:",
        *_source_lines(source, sketch),
        *_extent_lines(sketch),
        "privacy:",
        _line("  epsilon: 1", "what this release spends; smaller is more private and less accurate"),
        _line("  delta: 1e-6", "keep it well below one over the number of records"),
        _line(f"  unit: {UNDECIDED}", "record, or {column: person_id, max_records: 3} if a person may have many rows"),
        _line(f"  budget: {UNDECIDED}", "the cap on all releases together, such as {epsilon: 4, delta: 1e-5}"),
    ]
    if sketch.dimension is not None:
        lines += [
            "geometry:",
            _line(f"  method: {UNDECIDED}", "public keeps the shapes; displace moves them, and needs radius_m"),
            _line("  # radius_m: 100", "the distance within which a position is hidden"),
            _line("  topology: independent", OTHER_TOPOLOGIES[sketch.dimension]),
        ]
    lines += ["", COLUMNS_ADVICE + "columns:", *_column_lines(sketch)]
    lines += ["", "# output: {formats: [geojson, gpkg, shapefile, flatgeobuf, csv]}"]
    return "\n".join(lines) + "\n"


def _source_lines(source: Source, sketch: Sketch) -> Iterator[str]:
    for key, value in source.model_dump(exclude_none=True).items():
        yield f"  {key}: {_quoted(value)}"
    if sketch.coordinates:
        yield from (f"  {axis}: {_quoted(name)}" for axis, name in zip("xy", sketch.coordinates, strict=True))
    elif sketch.geometry:
        yield f"  geometry: {_quoted(sketch.geometry)}"
        if sketch.has_pairs:
            yield _line(f"  axis_order: {UNDECIDED}", "lat-lon, as most portals write a pair, or lon-lat")
    elif sketch.area:
        yield _line(
            f"  area: {_quoted(sketch.area)}", "a guess: the column of area codes; for coordinates, write x and y"
        )
    elif not sketch.has_location:
        yield _line(f"  x: {UNDECIDED}", "the column of longitudes or eastings; for WKT, write `geometry` instead")
        yield _line(f"  y: {UNDECIDED}", "the column of latitudes or northings")
    if sketch.named_as_degrees:
        yield _line("  crs: EPSG:4326", "a guess from the names: GPS longitude and latitude")
    elif not (sketch.has_crs or sketch.area):
        yield _line(f"  crs: {UNDECIDED}", "the file names none; EPSG:4326 is GPS longitude and latitude")
    if sketch.has_decimal_commas or NEEDS_DECIMAL in sketch.needs:
        mark = "comma" if sketch.has_decimal_commas else UNDECIDED
        yield _line(f"  decimal: {mark}", "comma if 1,234 is a little over one; point if it is over a thousand")
    if NEEDS_DATE_ORDER in sketch.needs:
        yield _line(f"  date_order: {UNDECIDED}", "day-first or month-first, for dates such as 03/04/2021")


def _extent_lines(sketch: Sketch) -> Iterator[str]:
    if sketch.area:
        yield "areas:"
        entry = f"  {_quoted(sketch.area)}: {{path: {UNDECIDED}, field: {UNDECIDED}}}"
        yield _line(entry, "the public polygons or points, and their column of codes")
    else:
        yield _line(
            f"extent: {UNDECIDED}", "[west, south, east, north] in degrees, such as [-122.55, 47.1, -121.3, 47.8]"
        )


def _column_lines(sketch: Sketch) -> Iterator[str]:
    match [*map(_quoted, sketch.destination)]:
        case [x, y]:
            yield _line(
                f"  {'trip_end' if 'to' in map(str.lower, sketch.columns) else 'to'}: {{type: point, x: {x}, y: {y}}}",
                "a guess: where each trip ends",
            )
        case [geometry]:
            yield _line(f"  {geometry}: {{type: point}}", "a guess: where each trip ends")
    kept = [name for name, guess in sketch.columns.items() if not guess.left_out][:MAX_COLUMNS]
    width = max((len(_column(name, sketch.columns[name])) for name in kept), default=0)
    for name, guess in sketch.columns.items():
        if name in kept:
            comment = "a guess" if guess.is_guess or guess.nullable else ""
            advice = '; write "%m%d%Y" or "%d%m%Y"' if guess.date_format == UNDECIDED else ""
            yield _line(f"  {_column(name, guess)}", comment + advice, width + 2)
        else:
            yield _line(f"  # {_quoted(name)}", f"left out: {guess.left_out or 'over the limit'}", width + 2)


def _column(name: str, guess: Guess) -> str:
    keys = [
        f"type: {guess.type}",
        guess.date_format and f"format: {guess.date_format}",
        guess.nullable and "nullable: true",
    ]
    return f"{_quoted(name.strip())}: {{{', '.join(key for key in keys if key)}}}"


def _line(text: str, comment: str, width: int = COMMENT_COLUMN) -> str:
    return f"{text:{width}}  # {comment}" if comment else text


def _quoted(text: str) -> str:
    if re.fullmatch(r"[\w/][\w/.-]*", text) and text not in NOTHING:
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
