"""What a source seems to hold, for `privgeo init`. The custodian confirms it, and it keeps no value from a record."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from privgeo_tasks.columns.reading import read_column
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.loading import UNDECIDED
from privgeo_tasks.contract.source import Source
from privgeo_tasks.geo import wkb
from privgeo_tasks.readers import cells, headers, shapes, spellings, values
from privgeo_tasks.readers.crs import defined_crs
from privgeo_tasks.readers.layer import SourceLayer
from privgeo_tasks.readers.opening import open_layers
from privgeo_tasks.readers.problems import MAX_BAD_SHARE, NEEDS_DATE_ORDER, NEEDS_DECIMAL

SAMPLE_ROWS = 20_000
RUN_ROWS = 500
MAX_LIKELY_CATEGORIES = 300
IDENTIFYING_WORDS = {
    *("id", "ids", "uid", "uuid", "guid", "gid", "fid", "oid", "objectid", "globalid", "identifier", "serial"),
    *("ssn", "sin", "nino", "mrn", "nhs", "nhi", "npi", "passport", "licence", "license", "iban", "pin", "apn", "uprn"),
    *("name", "firstname", "lastname", "fullname", "surname", "forename", "username", "initials"),
    *("dob", "birthdate", "birthday", "dateofbirth", "born"),
    *("email", "mail", "phone", "telephone", "tel", "mobile", "address", "addr", "street", "url", "ip", "imei"),
    *("plate", "vin"),
}
IDENTIFYING_ENDINGS = frozenset(("number", "no", "num", "nr", "nbr", "ref", "reference", "key"))  # as in `Case No`
DATE_WORDS = frozenset(("date", "dt", "day", "time", "timestamp", "datetime", "created", "updated"))
COORDINATE = re.compile(r"\d[., ]\d|\d{5}|^\W*\d+$")
CODE_WORDS = frozenset(("zip", "zipcode", "postcode", "postal", "fips", "code", "geoid"))
AREA_WORDS = (CODE_WORDS - {"code"}) | {
    "zcta",
    "tract",
    "lsoa",
    "msoa",
    "puma",
    "county",
    "ward",
    "district",
    "station",
    "area",
}
LOCATING_WORDS = {"bbox", *(word for pair in headers.LONLAT_NAMES + headers.PLANE_NAMES[:-1] for word in pair)}
DESTINATION_WORDS = frozenset(("to", "end", "dropoff", "drop", "dest", "destination"))
SHAPE = r"(?i)^(SRID=\d+;)?(MULTI)?(POINT|LINESTRING|POLYGON) ?[ZM]* ?\(|^\{.*\"coordinates\"|^0[01][0-9A-F]{40}"
DECIMAL_PAIR = r"\d\.\d{2,}°? ?[,; ] ?-?\d+\.\d{2,}°? ?[)\]]?$"
DATES_AS_NUMBERS = {  # their digits in recent times, and the `format` that they need
    r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?$": None,
    r"^\d{3,4}(19|20)\d\d$": UNDECIDED,  # the day or the month may come first
    r"^[34]\d{4}$": "excel",
    r"^[1-3]\d{9}$": "epoch-seconds",
    r"^[1-3]\d{12}$": "epoch-milliseconds",
}


@dataclass
class Guess:
    """What one column seems to be."""

    type: str = "category"
    is_guess: bool = False  # about the type
    nullable: bool = False
    left_out: str | None = None  # why
    needs: str | None = None  # a key of the source, as the tally names it
    date_format: str | None = None


@dataclass
class Sketch:
    """What a source seems to be: where its locations are, and a guess for each other column."""

    coordinates: tuple[str, str] | None = None
    named_as_degrees: bool = False
    geometry: str | None = None  # a column of the table, where the format does not mark one
    has_pairs: bool = False  # whether that column holds two numbers
    area: str | None = None  # a column of codes, where there is nothing better
    destination: tuple[str, ...] = ()  # the x and y, or the geometry, of where a trip ends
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
    sketch = _locate(layer, sample, source)
    source = source.model_copy(update={"decimal": "comma"}) if sketch.has_decimal_commas else source
    # In a file with no header, the names would be a record's values, with its coordinates among them.
    if sketch.has_location or layer.has_types or not any(map(COORDINATE.search, layer.columns)):
        if not sketch.has_location:
            sketch.area = next((name for name in names if AREA_WORDS.intersection(headers.words(name))), None)
        located = (layer.geometry, sketch.geometry, sketch.area, *(sketch.coordinates or ()), *sketch.destination)
        sketch.columns = {name: _guess(name, sample[name], layer, source) for name in names if name not in located}
        sketch.needs = {guess.needs for guess in sketch.columns.values() if not guess.left_out}
    return sketch


def _locate(layer: SourceLayer, sample: dict[str, pa.Array], source: Source) -> Sketch:
    """Find the location: the format's own geometry, or else coordinates by their names, or else shapes in a column."""
    names = [name for name in sample if name in layer.columns]
    sketch = Sketch(has_crs=defined_crs(layer.crs) is not None)
    degrees = headers.usual_coordinates(names, headers.LONLAT_NAMES)
    pairs = sorted(degrees or headers.usual_coordinates(names, headers.PLANE_NAMES), key=lambda pair: _is_end(pair[0]))
    written = sorted((name for name in names if _mostly(sample[name], SHAPE)), key=_is_end)
    if layer.geometry and (sketch.has_crs or not pairs):
        sketch.geometry = layer.geometry if layer.geometry in names and not sketch.has_crs else None
        sketch.dimension = _dimension(sample[layer.geometry])
    elif pairs:
        sketch.coordinates, sketch.named_as_degrees = pairs[0], bool(degrees)
        sketch.has_decimal_commas = _guess_from_text(sample[pairs[0][0]], layer, source).needs == NEEDS_DECIMAL
        sketch.destination = next((pair for pair in pairs[1:] if _is_end(pair[0])), ())
    elif written:
        sketch.geometry = name = written[0]
        (batch,) = shapes.with_wkb(iter([pa.record_batch({name: sample[name]})]), name, layer.name, source, None)
        sketch.dimension = _dimension(batch[name])
    else:
        sketch.geometry = next((name for name in names if _mostly(sample[name], DECIMAL_PAIR)), None)
        sketch.has_location = sketch.has_pairs = sketch.geometry is not None
    if sketch.dimension is None and not sketch.coordinates:
        others = (name for name in (*layer.crs_by_column, *written) if name not in (layer.geometry, sketch.geometry))
        sketch.destination = tuple(filter(_is_end, others))[:1]
    return sketch


def _is_end(name: str) -> bool:
    return bool(DESTINATION_WORDS.intersection(headers.words(name)))


def _mostly(stored: pa.Array, pattern: str, share: float = 0.5) -> bool:
    """Whether over a share of the values that are there match a pattern."""
    if (array := cells.plain(stored)) is None:
        return False
    text = values.texts(array)
    present = text.filter(pc.invert(pc.is_in(pc.utf8_lower(text), pa.array([*spellings.BLANKS, None]))))
    return bool(pc.match_substring_regex(present, pattern).true_count > share * len(present))


def _sample(layer: SourceLayer, names: list[str]) -> dict[str, pa.Array]:
    """Take runs of rows from all over the first batch, since files are often sorted."""
    for batch in islice(filter(len, layer.batches(names)), 1):
        stride = -(-len(batch) // SAMPLE_ROWS)
        starts = range(0, len(batch), stride * RUN_ROWS)
        return {name: pa.concat_arrays([batch[name][start : start + RUN_ROWS] for start in starts]) for name in names}
    return dict.fromkeys(names, pa.array([], pa.string()))


def _dimension(encoded: pa.Array) -> int | None:
    parsed = wkb.parse(encoded)
    larger = parsed[shapely.get_num_coordinates(parsed) > 1]
    if len(larger) <= MAX_BAD_SHARE * len(parsed):
        return None
    return int(np.bincount(shapely.get_dimensions(larger)).argmax())


def _guess(name: str, stored: pa.Array, layer: SourceLayer, source: Source) -> Guess:
    ordered_words, array = headers.words(name), cells.plain(stored)
    words = set(ordered_words)
    is_numbered = len(words) > 1 and ordered_words[-1] in IDENTIFYING_ENDINGS
    if words & IDENTIFYING_WORDS or is_numbered or ("birth" in words and (words & DATE_WORDS or len(words) == 1)):
        return Guess(left_out="may identify someone")
    if words & LOCATING_WORDS or headers.usual_geometry([name]) or _mostly(stored, f"{SHAPE}|{DECIMAL_PAIR}"):
        return Guess(left_out="may repeat the location")
    if array is None:
        return Guess(left_out="of no type that can be released")
    text = values.categories(array, source)
    if text.null_count == len(text) > 0:
        return Guess(left_out="seems empty")
    for pattern, date_format in DATES_AS_NUMBERS.items():
        if (words & DATE_WORDS or not date_format) and _mostly(text, pattern, 1 - MAX_BAD_SHARE):
            dated = "date" if _mostly(text, r"^\d{5,8}$") else "datetime"
            return Guess(dated, True, _is_often(text.null_count, len(text)), date_format=date_format)
    if _is_serial(text):
        return Guess(left_out="long numbers that hardly repeat; may identify someone")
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


def _is_serial(text: pa.Array) -> bool:
    """Whether values are long whole numbers of one length that hardly repeat, as ids are and amounts are not."""
    present = text.drop_null()
    is_long = len(present) > 10 and len(pc.utf8_length(present).unique()) == 1 and _mostly(present, r"^\d{6,}$")
    return is_long and len(present.unique()) > (1 - MAX_BAD_SHARE) * len(present)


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
    text = values.categories(array, source)
    distinct = text.unique().drop_null().to_pylist()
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
