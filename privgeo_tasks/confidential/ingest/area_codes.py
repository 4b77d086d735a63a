"""Locating records by the codes of a public layer's areas. What a code means depends on no other row."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.columns.column_type import as_floats
from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.confidential.ingest.tally import Tally
from privgeo_tasks.confidential.row_hashes import HASHED_AS
from privgeo_tasks.confidential.snapshot import stored_name
from privgeo_tasks.contract import Contract
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.readers import spellings, values
from privgeo_tasks.readers.problems import MAX_AMBIGUOUS_SHARE, MAX_BAD_SHARE, MAX_EXAMPLES, MISSING, Problems
from privgeo_tasks.readers.source import X, Y

UNKNOWN, LOST_ZEROS, ROUNDED = "not in the layer", "differ in leading zeros", "in scientific notation"
AS_TEXT = "A spreadsheet does that when it takes codes for numbers. Export the file again, with that column as text."


def read_codes(array: pa.Array, contract: Contract, frame: Frame) -> tuple[Floats, Problems]:
    """Return each row's position among the layer's codes, or NaN, and why some rows have none."""
    known = frame.coded_layer.values
    texts, listed = values.texts(array), pa.array(known, pa.string())
    positions = pc.index_in(texts, listed)
    if positions.null_count and len((lowered := pc.utf8_lower(listed)).unique()) == len(listed):
        loosely = pc.utf8_lower(values.identifiers(array, contract.source))  # whatever the case, and 7.0 as 7
        positions = pc.coalesce(positions, pc.index_in(loosely, lowered))
    codes = as_floats(positions)
    if not positions.null_count:
        return codes, Problems()

    without_zeros = {code.lstrip("0") for code in known}
    counts: Counter[str] = Counter()
    examples = []
    for unread in pc.value_counts(texts.filter(np.isnan(codes)).fill_null("")).to_pylist():
        cause = _cause(unread["values"], without_zeros)
        counts[cause] += unread["counts"]
        examples += [unread["values"]] * (cause != MISSING)
    return codes, Problems(counts, examples[:MAX_EXAMPLES])


def _cause(text: str, without_zeros: set[str]) -> str:
    if spellings.folded(text) in spellings.BLANKS:
        return MISSING
    if spellings.loosened(text).lstrip("0") in without_zeros:
        return LOST_ZEROS
    return ROUNDED if re.fullmatch(r"\d[.,]?\d*[eE]\+\d+", text) else UNKNOWN


def anchors_of(codes: Floats, frame: Frame) -> tuple[Floats, Floats]:
    """Return the x and y of each code's area, or NaN where there is no code."""
    x, y = np.vstack([frame.anchors, [np.nan, np.nan]])[np.nan_to_num(codes, nan=-1).astype(np.int64)].T
    return x, y


def stored_areas(
    contract: Contract, frame: Frame, located: Mapping[str, Floats], codes: Floats | None, kept: Mask
) -> dict[str, Floats]:
    """Return the snapshot's columns for the areas by which records are counted. `located` has the kept rows' x and y.

    A record with a code stands exactly where the released rows of its area will, and is fingerprinted by its code.
    """
    stored, (x_m, y_m) = {}, (located[X], located[Y])
    if codes is not None:
        codes = codes[kept]
        x_m, y_m = frame.anchors_m[codes.astype(np.int64)].T
        stored = {X: x_m, Y: y_m, HASHED_AS + X: codes, HASHED_AS + Y: codes}
    for name in dict.fromkeys([*contract.counted_areas, *contract.kept_areas]):
        is_coded = codes is not None and name == contract.source.area
        stored[stored_name(name)] = stored[HASHED_AS + X] if is_coded else frame.areas[name].codes(x_m, y_m)
    return stored


def misreading(tally: Tally, contract: Contract) -> str | None:
    """Why the source's codes seem not to be those of the layer, if they do not."""
    name, counts, rows = str(contract.source.area), tally.location.counts, tally.rows["read"]
    layer = f"{contract.areas[name].field!r} in the layer of areas.{name}"
    # These are no random strays: every record of some areas would be lost.
    if counts[LOST_ZEROS] > MAX_AMBIGUOUS_SHARE * rows:
        return f"source.area ({name}): these codes, or {layer}, have lost their leading zeros. {AS_TEXT}"
    if counts[ROUNDED] > MAX_AMBIGUOUS_SHARE * rows:
        return f"source.area ({name}): codes have been rounded to scientific notation. {AS_TEXT}"
    if counts.total() == rows:
        return f"source.area ({name}): no record has a code that is a {layer}. Check both names."
    if counts[UNKNOWN] > MAX_BAD_SHARE * rows and not contract.accept.outside:
        return (
            f"source.area ({name}): over {MAX_BAD_SHARE:.0%} of the codes are not a {layer}. Check that both are of "
            "the same year and kind of area. If those records are to be left out, write `accept: {outside: true}`."
        )
    return None
