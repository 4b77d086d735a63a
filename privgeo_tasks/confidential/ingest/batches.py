"""From one batch of a source to one partition of a snapshot. What a row becomes depends on no other row."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.reading import is_placeholder, problems_of, read_column, read_coordinates
from privgeo_tasks.columns.temporal import Temporal
from privgeo_tasks.common import partitions
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.common.ragged import scramble
from privgeo_tasks.confidential.ingest import area_codes, destinations, features, on_layer, people, tally
from privgeo_tasks.confidential.ingest.tally import Tally
from privgeo_tasks.confidential.row_hashes import HASHED_AS
from privgeo_tasks.confidential.snapshot import stored_name
from privgeo_tasks.confidential.stored_features import to_columns
from privgeo_tasks.contract import Column, Contract, Window, clocks
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.rounding import rounded_m
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.measurements.trips import trip_numbers
from privgeo_tasks.readers import values
from privgeo_tasks.readers.source import AREA, IN_PERIOD, TIME, WKB, X, Y

ANY_TIME = type_of(Column(type="datetime"))

Batch = Mapping[str, pa.Array]


def ingest_points(
    window: Window | None, contract: Contract, frame: Frame, folder: Path, numbered: tuple[int, Batch]
) -> Tally:
    """Write a batch's usable points, with their columns, as a partition. Count the rest by why they are dropped."""
    index, batch = numbered
    counts = Tally()
    x, y, codes, destination = locate(contract, frame, batch, counts)
    kept = np.ones(len(x), bool)
    ids = values.identifiers(batch[people.PERSON], contract.source) if contract.privacy.person else None

    def keep_only(passes: NDArray[np.bool_], cause: str) -> NDArray[np.bool_]:
        dropped = kept & ~passes
        counts.dropped[cause] = int(np.count_nonzero(dropped))
        if ids is not None and cause in tally.OFF_THE_MAP:
            counts.ids[cause] = ids.filter(dropped)
        np.logical_and(kept, passes, out=kept)
        return dropped

    # The window comes first, so that every other share is of the window's own records.
    seconds = None
    if contract.time and window:
        seconds = values.instants(batch[TIME], contract.timezone, contract.time_source)
        counts.time = problems_of(batch[TIME], np.isnan(seconds), ANY_TIME.read, contract.time_source)
        keep_only(clocks.within(seconds, window) | np.isnan(seconds), tally.OTHER_WINDOW)
        if IN_PERIOD in batch:  # extracts may overlap, so each gives only the records of its own period
            elsewhere = keep_only(batch[IN_PERIOD].to_numpy(zero_copy_only=False), tally.OTHER_EXTRACT)
            keys = _record_keys(seconds, x, y)
            counts.keys_in_period, counts.keys_out_of_period = [keys[kept]], [keys[elsewhere]]
    is_at_origin = is_placeholder(x, y) & (codes is None)
    counts.rows[tally.AT_ORIGIN] = int(np.count_nonzero(kept & is_at_origin))
    territory = Territory(frame)
    is_located, is_inside = np.isfinite(x) & np.isfinite(y) & ~is_at_origin, territory.contains(x, y)
    if destination:  # a trip needs both of its ends
        to_xy, ends_inside = destination
        is_located, is_inside = is_located & np.isfinite(to_xy).all(axis=0), is_inside & ends_inside
    keep_only(is_located, tally.NO_LOCATION)
    outside = keep_only(is_inside, tally.OUTSIDE)
    counts.rows[tally.SWAPPED] = int(np.count_nonzero(territory.contains(y[outside], x[outside])))
    if seconds is not None:
        keep_only(~np.isnan(seconds), tally.NO_TIME)
    stored = {}
    if ids is not None:
        keep_only(ids.is_valid().to_numpy(zero_copy_only=False), tally.NO_PERSON)
        stored[people.PERSON] = ids.filter(kept)

    stored[X], stored[Y] = points_m = _as_stored_m(frame, x[kept], y[kept], counts)
    if contract.destination:
        numbers = trip_numbers(
            contract.destination, points_m, _as_stored_m(frame, to_xy[0, kept], to_xy[1, kept], counts)
        )
        stored |= {stored_name(name): each for name, each in numbers.items()}
    stored |= area_codes.stored_areas(contract, frame, stored, codes, kept)
    partitions.write(partitions.path_of(folder, index), stored | _typed_columns(contract, batch, kept, counts))
    return counts


def locate(
    contract: Contract, frame: Frame, batch: Batch, counts: Tally
) -> tuple[Floats, Floats, Floats | None, tuple[Floats, NDArray[np.bool_]] | None]:
    """Return each row's x and y, and any area codes and destinations. Only these counts take in other windows' rows."""
    codes = None
    if AREA in batch:
        codes, counts.location = area_codes.read_codes(batch[AREA], contract, frame)
    x, y = _coordinates(contract, batch, counts) if codes is None else area_codes.anchors_of(codes, frame)
    counts.rows["read"] = len(x)
    return x, y, codes, destinations.read(contract, Territory(frame), batch, counts) if contract.destination else None


def _as_stored_m(frame: Frame, x: Floats, y: Floats, counts: Tally) -> Floats:
    """Positions as a snapshot holds them: a row of x and a row of y, in the working CRS, and on any layer."""
    return on_layer.snapped(frame, rounded_m(np.array(frame.to_metres(x, y))), counts)


def _record_keys(*numbers: Floats) -> NDArray[np.int64]:
    """A hash of each row's time and place, by which a record is recognised in another extract."""
    keys = np.zeros(len(numbers[0]), np.int64)
    for column in numbers:
        keys = scramble(keys ^ np.nan_to_num(column).view(np.int64)).view(np.int64)
    return keys


def ingest_features(contract: Contract, frame: Frame, folder: Path, numbered: tuple[int, Batch]) -> Tally:
    """Write a batch's features, with their columns, as a partition. None is dropped, and faults are counted."""
    index, batch = numbered
    counts = Tally()
    rows = counts.rows["read"] = len(batch[WKB if WKB in batch else X])
    if WKB in batch:
        structure, xy = features.from_wkb(batch[WKB], counts.rows)
    else:
        structure, xy = features.from_points(*_coordinates(contract, batch, counts), counts.rows)
    features.count_strays(structure, xy, contract, frame, counts.rows)
    if structure.feature_count == rows and not counts.rows[features.COLLAPSED]:  # or else the file is refused
        stored = dict.fromkeys((X, Y), np.full(rows, np.nan)) | to_columns(structure, xy)
        attributes = _typed_columns(contract, batch, np.ones(rows, bool), counts)
        partitions.write(partitions.path_of(folder, index), stored | attributes)
    return counts


def _typed_columns(contract: Contract, batch: Batch, kept: NDArray[np.bool_], counts: Tally) -> dict[str, Any]:
    """Read the kept rows' columns as the snapshot stores them, and count their problems."""
    typed = {}
    for name, column in contract.columns.items():
        key, kind = stored_name(name), type_of(column)
        array = batch[key] if kept.all() else batch[key].filter(kept)
        is_time = name == contract.released_time
        in_zone = column.model_copy(update={"timezone": column.timezone or "UTC"}) if is_time else column
        typed[key], counts.columns[name] = read_column(array, in_zone, contract.source)
        if isinstance(kind, Temporal):
            counts.doubtful_years[name] = kind.count_doubtful_years(
                array, np.asarray(typed[key]), contract.source.for_column(column)
            )
        if is_time and isinstance(kind, Temporal) and not kind.reads_as_windows_do(contract.timezone):
            # It is read again as its windows read it, so that a record's value lies in its window. Fingerprints are
            # a stored format, made of each column as read in its own zone, so the first reading is kept for them.
            typed[HASHED_AS + key] = typed[key]
            zones = contract.timezone, contract.released_timezone(name)
            times = kind.read_in_zones(batch[TIME].filter(kept), contract.time_source, *zones)
            typed[key] = np.clip(times, *(column.bounds or (-np.inf, np.inf)))
    return typed


def _coordinates(contract: Contract, batch: Batch, counts: Tally) -> tuple[Floats, Floats]:
    if WKB in batch:
        x, y, counts.rows["not points"] = wkb.to_points(batch[WKB])
        return x, y
    x, y, counts.location = read_coordinates(batch[X], batch[Y], contract.source)
    return x, y
