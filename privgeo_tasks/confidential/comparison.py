"""Exact figures of the records beside their release. They have no noise, so only the custodian may see them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from privgeo_tasks.columns.records import Records, sample_rows
from privgeo_tasks.common import partitions
from privgeo_tasks.common.arrays import Counts
from privgeo_tasks.confidential.ingest.drafting import draft_snapshot
from privgeo_tasks.confidential.ingest.opening import open_source
from privgeo_tasks.confidential.mechanisms.scoring import exact_distances
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.confidential.stored_features import from_columns
from privgeo_tasks.contract import Column
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.scores.comparison import GRID_HALVINGS, ComparisonLayout, ExactComparison, largest_gaps
from privgeo_tasks.scores.rulers import add_up
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.job import Job

GRIDS_SHOWN = 7
FEWEST_RECORDS = 5  # no release follows a finer grid
RECORDS_IN_A_PLACE = 50

Level = tuple[Counts, Counts, int]  # the real grid, the released grid, and the records in a typical record's square


def compare_exactly(
    job: Job, ledger: Ledger, columns: Mapping[str, Column], layout: ComparisonLayout, released: list[Counts], most: int
) -> ExactComparison:
    """Read the source again, as ingestion did, and compare it with the release's tables. Sample `most` rows at most."""
    source, keeps_features = open_source(job), method_of(job.contract).keeps_features
    if source.crs.to_string() != layout.frame.source_crs:
        raise InputError(f"The source's CRS has changed since {job.label!r} was released.")
    with raw_records.scratch(job) as scratch:
        snapshot, tally = draft_snapshot(job, Key.load(job.home), source, layout.frame, scratch / "records")
        parts, rows = range(snapshot.parts), int(snapshot.offsets[-1])
        grid, *histograms = add_up(layout.count(snapshot.records(part, columns)) for part in parts)
        drawn = {**columns, **job.contract.trip_numbers}
        sample = sample_rows(partial(_read_every, snapshot, drawn, layout.frame, keeps_features), parts, rows, most)
        features = None
        if keeps_features and len(sample) == rows:
            features = from_columns(pa.concat_tables(map(partitions.read_table, snapshot.paths)))
    distances, lumped = {}, {}
    for (name, ruler), theirs, ours in zip(layout.rulers.items(), histograms, released[1:], strict=True):
        gated, *_ = exact_distances(ruler, theirs, ours).values()  # KS or total variation
        distances[name] = gated / max(theirs.sum(), 1)
        if ruler.edges is None and not job.contract.columns.get(name, columns[name]).has_domain:
            # The last bin is `other`. A real value that is released as that is lost, and is no match.
            lumped[name] = theirs[-1] / max(theirs.sum(), 1)
            distances[name] += min(lumped[name], ours[-1] / max(ours.sum(), 1))
    levels = [] if keeps_features or job.contract.source.area else _coarser_grids(grid, released[0])
    return ExactComparison(
        tally=tally.lines(),
        has_changed=_has_changed(job, ledger, snapshot),
        rows=rows,
        sample=sample,
        features=features,
        histograms=histograms,
        distances=distances,
        lumped=lumped,
        grids=_grid_errors(levels, layout.side_m),
        places=_furthest_off(levels, layout),
        shifts_m=_shifts_m(grid, released[0], layout.side_m),
    )


def _has_changed(job: Job, ledger: Ledger, snapshot: Snapshot) -> bool:
    try:
        ledger.check_fingerprints(job, snapshot.fingerprints)
    except InputError:
        return True
    return False


def _read_every(
    snapshot: Snapshot, columns: Mapping[str, Column], frame: Frame, keeps_features: bool, stride: int, part: int
) -> Records:
    """Every `stride`th record of a partition. A feature stands at the mean of its vertices."""
    records = snapshot.records(part, columns)
    if keeps_features:
        structure, xy = from_columns(partitions.read_table(snapshot.paths[part]))
        x_m, y_m = (structure.feature_means(axis) for axis in frame.to_metres(*xy.T))
        records = replace(records, x_m=x_m, y_m=y_m)
    return records.every(stride)


def _coarser_grids(real: Counts, released: Counts) -> list[Level]:
    """The grids with 1, 2, 4 and so on times the side, each with the records in a typical record's square."""
    levels = []
    for _ in range(GRID_HALVINGS):
        sizes = np.sort(real[real > 0])
        typical = sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)] if len(sizes) else 0
        levels.append((real, released, int(typical)))
        real, released = (grid.reshape(len(grid) // 2, 2, -1, 2).sum(axis=(1, 3)) for grid in (real, released))
    return levels


def _grid_errors(levels: list[Level], side_m: float) -> list[dict[str, float]]:
    """The counts' total error, for finer and finer squares."""
    return [
        {"side_m": side_m / len(real), "records": typical, "error": float(np.abs(real - released).sum() / real.sum())}
        for real, released, typical in levels
        if typical >= FEWEST_RECORDS
    ][:GRIDS_SHOWN][::-1]


def _furthest_off(levels: list[Level], layout: ComparisonLayout) -> list[dict[str, float]]:
    """The squares whose counts differ most, on the finest grid that is worth counting on."""
    if not levels:
        return []
    real, released, _ = next((level for level in levels if level[2] >= RECORDS_IN_A_PLACE), levels[-1])
    squares, side_m = largest_gaps(real, released), layout.side_m / len(real)
    centres_m = layout.frame.bounds_m[:2] + side_m * (np.column_stack(np.divmod(squares, len(real))) + 0.5)
    return [
        {"lon": lon, "lat": lat, "side_m": side_m, "real": int(real.flat[at]), "released": int(released.flat[at])}
        for at, lon, lat in zip(squares, *layout.frame.to_lonlat(*centres_m.T), strict=True)
    ]


def _shifts_m(real: Counts, released: Counts, side_m: float) -> list[float]:
    """The earth mover's distance between the two sets of points, along x and along y."""
    gaps = real / max(real.sum(), 1) - released / max(released.sum(), 1)
    return [float(np.abs(gaps.sum(axis=across).cumsum()).sum()) * side_m / len(real) for across in (1, 0)]
