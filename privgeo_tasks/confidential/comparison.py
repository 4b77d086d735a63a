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
from privgeo_tasks.scores.comparison import GRID_HALVINGS, ComparisonLayout, ExactComparison
from privgeo_tasks.scores.rulers import add_up
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.job import Job

GRIDS_SHOWN = 7
FEWEST_RECORDS = 5  # no release follows a finer grid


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
        sample = sample_rows(partial(_read_every, snapshot, columns, layout.frame, keeps_features), parts, rows, most)
        features = None
        if keeps_features and len(sample) == rows:
            features = from_columns(pa.concat_tables(map(partitions.read_table, snapshot.paths)))
    distances = {}
    for (name, ruler), theirs, ours in zip(layout.rulers.items(), histograms, released[1:], strict=True):
        gated, *_ = exact_distances(ruler, theirs, ours).values()  # KS or total variation
        distances[name] = gated / max(theirs.sum(), 1)
    grids = [] if keeps_features else _grid_errors(grid, released[0], layout.side_m)
    has_changed = _has_changed(job, ledger, snapshot)
    return ExactComparison(tally.lines(), has_changed, rows, sample, features, histograms, distances, grids)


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


def _grid_errors(real: Counts, released: Counts, side_m: float) -> list[dict[str, float]]:
    """For finer and finer squares: how many records a typical record's square holds, and the counts' total error."""
    grids, rows = [], max(int(real.sum()), 1)
    for _ in range(GRID_HALVINGS):
        sizes = np.sort(real[real > 0])
        typical = sizes[np.searchsorted(sizes.cumsum(), rows / 2)] if len(sizes) else 0
        error = np.abs(real - released).sum() / rows
        grids.append({"side_m": side_m / len(real), "records": int(typical), "error": float(error)})
        real, released = (grid.reshape(len(grid) // 2, 2, -1, 2).sum(axis=(1, 3)) for grid in (real, released))
    return [grid for grid in grids if grid["records"] >= FEWEST_RECORDS][:GRIDS_SHOWN][::-1]
