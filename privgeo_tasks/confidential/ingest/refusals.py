"""Why a source is refused, going by its tally: ingestion would misread it, or a release would distort it.

Refusals come before any charge, and are outside the guarantee.
"""

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.confidential.ingest import area_codes, destinations
from privgeo_tasks.confidential.ingest.tally import (
    NO_LOCATION,
    NO_PERSON,
    NO_TIME,
    OFF_THE_MAP,
    OTHER_EXTRACT,
    OTHER_WINDOW,
    OUTSIDE,
    SWAPPED,
    Tally,
)
from privgeo_tasks.contract import Contract
from privgeo_tasks.readers.problems import CLAMPED, MAX_BAD_SHARE, MISSING

MAX_LOST_SHARE = 0.2  # of a column that is clamped, or of the records that are off the map
UNREADABLE_TIMES = 'not dates. Make source.date_format say how they are written, such as "%m%d%Y" or epoch-seconds.'


def refuse_if_misread(tally: Tally, contract: Contract) -> None:
    """Raise `TalliedRefusal` if too many rows, or too many of a column's values, could not be used."""
    if cause := _misread_rows(tally, contract):
        raise tally.refusal([cause])
    if causes := _misread_columns(tally, contract):
        raise tally.refusal(causes)


def losses(tally: Tally, contract: Contract) -> list[str]:
    """Why the release would misstate records that were read well, unless the contract accepts it."""
    causes, too_many = [], f"over {MAX_LOST_SHARE:.0%} of the"
    no_location, outside = (tally.dropped[cause] - tally.rows[f"{cause}, over the cap"] for cause in OFF_THE_MAP)
    if no_location + outside > MAX_LOST_SHARE * (no_location + outside + tally.kept) and not contract.accept.outside:
        fault = (
            "lie outside the extent or boundary. Check `extent` (west, south, east, north) and source.crs"
            if outside > no_location
            else "have no location, or lie at 0, 0. Fill those in"
        )
        causes.append(
            f"{too_many.capitalize()} records would be left out, because they {fault}. "
            "If they are meant to be left out, write `accept: {outside: true}`."
        )
    for name, problems in tally.columns.items():
        if problems.counts[CLAMPED] > MAX_LOST_SHARE * tally.present(name) and name not in contract.accept.clamped:
            causes.append(
                f"columns.{name}: {too_many} values lie beyond `bounds`, and would be clamped. Check the unit, "
                "and widen or remove `bounds`. If they stand for no value, add them to `missing`. "
                "If they are meant to be clamped, list it under `accept.clamped`."
            )
        if tally.doubtful_years[name]:
            causes.append(
                f"columns.{name}: some years of two digits would lie in the future, and may be a century earlier. "
                "Give `bounds` that span under a hundred years, or save the years with four digits."
            )
    return causes


def misplacement(noun: str, inside: int, inside_if_swapped: int) -> str | None:
    """Why the source and the extent seem not to match, going by how many records or features lie inside it."""
    if inside_if_swapped > inside:
        return f"x and y look swapped: more {noun}s lie in the extent with them exchanged. x is the longitude."
    if not inside:
        return f"No {noun} lies in the extent. Check `extent` (west, south, east, north) and source.crs."
    return None


def _misread_rows(tally: Tally, contract: Contract) -> str | None:
    read, source = tally.rows["read"], contract.source
    in_window = read - tally.dropped[OTHER_WINDOW] - tally.dropped[OTHER_EXTRACT]
    inside = in_window - tally.dropped[NO_LOCATION] - tally.dropped[OUTSIDE]
    too_many = f"over {MAX_BAD_SHARE:.0%} of the records"
    if read == 0:
        return "The source holds no records."
    if tally.rows["not points"] > MAX_BAD_SHARE * read:
        fault = "geometry.method: the source holds more than single points. Write `displace` or `public`."
        return f"{fault} {destinations.ADVICE}"
    if source.area and (cause := area_codes.misreading(tally, contract)):
        return cause
    if cause := tally.location.misreading(read, "not numbers. Check that they name the coordinates."):
        return f"source.x and source.y ({source.x}, {source.y}): {cause}"
    if in_window == 0:
        return "No record lies in the window."
    if contract.destination and (cause := destinations.misreading(contract.destination, tally)):
        return cause
    if tally.dropped[NO_LOCATION] == in_window:
        return "No record has a location. Check source.x and source.y, or source.geometry."
    if cause := misplacement("record", inside, tally.rows[SWAPPED]):
        return cause
    # A record with no time could be any window's, so its share is of the whole file.
    if contract.time and tally.dropped[NO_TIME] > MAX_BAD_SHARE * (inside + read - in_window):
        cause = tally.time.misreading(read, UNREADABLE_TIMES) or "fill it in, or remove those records."
        return f"time.column ({contract.time.column}) is missing or not a date in {too_many}: {cause}"
    if _only_in_other_extracts(tally) > MAX_BAD_SHARE * inside:
        return (
            f"source.path: {too_many} are only in the extract of another period than their own, and would be left "
            "out. Check that the extracts are cut in time.timezone. If no record is in two, use a glob instead."
        )
    if tally.dropped[NO_PERSON] > MAX_BAD_SHARE * inside:
        return f"privacy.unit.column is empty or missing, as NA is, in {too_many}, which would all be dropped."
    return "No record lies in the window." if tally.kept == 0 else None


def _only_in_other_extracts(tally: Tally) -> int:
    if not tally.dropped[OTHER_EXTRACT]:
        return 0
    return len(np.setdiff1d(np.concatenate(tally.keys_out_of_period), np.concatenate(tally.keys_in_period)))


def _misread_columns(tally: Tally, contract: Contract) -> list[str]:
    rows, causes = tally.kept, []
    for name, column in contract.columns.items():
        problems = tally.columns[name]
        if cause := problems.misreading(rows, type_of(column).unreadable):
            causes.append(f"columns.{name}: {cause}")
        elif problems.counts[MISSING] > MAX_BAD_SHARE * rows and not column.nullable:
            causes.append(f"columns.{name}: over {MAX_BAD_SHARE:.0%} of the values are missing. Add `nullable: true`.")
    return causes
