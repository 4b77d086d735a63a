"""What a source seems to hold, for `privgeo init`. The custodian confirms it, and it keeps no value from a record."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from privgeo_tasks.columns.reading import read_column
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.source import Source
from privgeo_tasks.geo import wkb
from privgeo_tasks.readers import cells, headers, spellings, values
from privgeo_tasks.readers.layer import SourceLayer
from privgeo_tasks.readers.opening import open_layers
from privgeo_tasks.readers.problems import MAX_BAD_SHARE, NEEDS_DATE_ORDER, NEEDS_DECIMAL

SAMPLE_ROWS = 20_000
RUN_ROWS = 500
MAX_LIKELY_CATEGORIES = 300
IDENTIFYING_WORDS = {
    *("id", "ids", "uid", "uuid", "guid", "gid", "fid", "oid", "objectid", "globalid", "ssn", "passport"),
    *("name", "firstname", "lastname", "surname", "username", "dob", "birthdate", "birthday"),
    *("email", "mail", "phone", "telephone", "address", "addr", "street", "url", "ip", "imei", "plate", "vin"),
}
COORDINATE = re.compile(r"\d[., ]\d|\d{5}|^\W*\d+$")
CODE_WORDS = frozenset(("zip", "zipcode", "postcode", "postal", "fips", "code", "geoid"))
LOCATING_WORDS = frozenset(word for pair in headers.LONLAT_NAMES + headers.PLANE_NAMES[:3] for word in pair)


@dataclass
class Guess:
    """What one column seems to be."""

    type: str = "category"
    is_guess: bool = False  # about the type
    nullable: bool = False
    left_out: str | None = None  # why
    needs: str | None = None  # a key of the source, as the tally names it


@dataclass
class Sketch:
    """What a source seems to be: where its locations are, and a guess for each other column."""

    coordinates: tuple[str, str] | None = None
    named_as_degrees: bool = False
    geometry: str | None = None  # a column of the table, where the format does not mark one
    has_location: bool = True
    has_crs: bool = False
    dimension: int | None = None  # of the geometry, unless it is single points
    has_decimal_commas: bool = False
    needs: set[str | None] = field(default_factory=set)
    columns: dict[str, Guess] = field(default_factory=dict)


def sketch_source(source: Source, paths: Sequence[Path]) -> Sketch:
    """Guess from a sample of the source's first file."""
    (layer,) = open_layers(source, paths[:1])
    names = [name for name, count in Counter(layer.columns).items() if name.strip() and count == 1]
    sample = _sample(layer, list(dict.fromkeys([*names, layer.geometry] if layer.geometry else names)))
    sketch = Sketch(has_crs=layer.crs is not None)
    degrees = headers.usual_coordinates(names, headers.LONLAT_NAMES)
    coordinates = degrees or headers.usual_coordinates(names, headers.PLANE_NAMES)
    if layer.geometry and (sketch.has_crs or not coordinates):
        sketch.geometry = layer.geometry if layer.geometry in names and not sketch.has_crs else None
        sketch.dimension = _dimension(sample[layer.geometry])
    elif coordinates:
        sketch.coordinates, sketch.named_as_degrees = coordinates, degrees is not None
        sketch.has_decimal_commas = _guess_from_text(sample[coordinates[0]], layer, source).needs == NEEDS_DECIMAL
        source = source.model_copy(update={"decimal": "comma"}) if sketch.has_decimal_commas else source
    else:
        sketch.has_location = False
    # In a file with no header, the names would be a record's values, with its coordinates among them.
    if sketch.has_location or layer.has_types or not any(map(COORDINATE.search, layer.columns)):
        unlocated = [name for name in names if name != layer.geometry and name not in (sketch.coordinates or ())]
        sketch.columns = {name: _guess(name, sample[name], layer, source) for name in unlocated}
        sketch.needs = {guess.needs for guess in sketch.columns.values() if not guess.left_out}
    return sketch


def _sample(layer: SourceLayer, names: list[str]) -> dict[str, pa.Array]:
    """Take runs of rows from all over the first batch, since files are often sorted."""
    for batch in islice(filter(len, layer.batches(names)), 1):
        stride = -(-len(batch) // SAMPLE_ROWS)
        starts = range(0, len(batch), stride * RUN_ROWS)
        return {name: pa.concat_arrays([batch[name][start : start + RUN_ROWS] for start in starts]) for name in names}
    return dict.fromkeys(names, pa.array([], pa.string()))


def _dimension(encoded: pa.Array) -> int | None:
    shapes = wkb.parse(encoded)
    larger = shapes[shapely.get_num_coordinates(shapes) > 1]
    if len(larger) <= MAX_BAD_SHARE * len(shapes):
        return None
    return int(np.bincount(shapely.get_dimensions(larger)).argmax())


def _guess(name: str, stored: pa.Array, layer: SourceLayer, source: Source) -> Guess:
    words, array = set(headers.words(name)), cells.plain(stored)
    if words & IDENTIFYING_WORDS:
        return Guess(left_out="may identify someone")
    if words & LOCATING_WORDS or headers.usual_geometry([name]):
        return Guess(left_out="may repeat the location")
    if array is None:
        return Guess(left_out="of no type that can be released")
    text = values.texts(array)
    if text.null_count == len(text) > 0:
        return Guess(left_out="seems empty")
    if words & CODE_WORDS:
        guess = Guess(is_guess=not layer.has_types, nullable=_is_often(text.null_count, len(text)))
    elif layer.has_types and (kind := _stored_type(array.type)):
        guess = Guess(kind, nullable=_is_often(text.null_count, len(text)))
    else:
        guess = _guess_from_text(array, layer, source)
    distinct = len(text.unique())
    if guess.type == "category" and distinct > min(MAX_LIKELY_CATEGORIES, max(len(text) // 2, 20)):
        guess.left_out = "too many different values for a category; may identify someone"
    return guess


def _stored_type(kind: pa.DataType) -> str | None:
    tests = {
        "boolean": pa.types.is_boolean(kind),
        "integer": pa.types.is_integer(kind),
        "number": pa.types.is_floating(kind) or pa.types.is_decimal(kind),
        "date": pa.types.is_date(kind),
        "datetime": pa.types.is_timestamp(kind),
    }
    return next((name for name, holds in tests.items() if holds), None)


def _guess_from_text(array: pa.Array, layer: SourceLayer, source: Source) -> Guess:
    text = values.texts(array)
    distinct = [value for value in text.unique().to_pylist() if spellings.folded(value or "") not in spellings.BLANKS]
    # Text in a typed file is text on purpose, and so is 007. Dates have no type in many formats.
    is_code = layer.has_types or any(value[0] == "0" and value[1:2].isdecimal() for value in distinct)
    kinds = ["datetime"] if is_code else ["number", "datetime"]
    if not layer.has_types and not any(map(str.isdecimal, distinct)):
        kinds.append("boolean")
    for kind in kinds:
        read, problems = read_column(array, Column.model_validate({"type": kind}), source)
        present = len(array) - problems.counts["missing"]
        if present and problems.counts["unreadable"] <= MAX_BAD_SHARE * present:
            needs = next((key for key in (NEEDS_DECIMAL, NEEDS_DATE_ORDER) if problems.counts[key]), None)
            if kind == "number" and not needs and not np.any(np.nan_to_num(read) % 1):
                kind = "integer"
            elif kind == "datetime" and not any(":" in value and "00:00:00" not in value for value in distinct):
                kind = "date"
            return Guess(kind, True, _is_often(problems.counts["missing"], len(array)), needs=needs)
    return Guess("category", not layer.has_types, _is_often(text.null_count, len(text)))


def _is_often(count: int, rows: int) -> bool:
    """Whether values are missing often enough for `nullable`.

    The share is well short of that at which a file is refused, since the sample may understate it.
    """
    return count > MAX_BAD_SHARE / 5 * rows
