"""The custodian's own page, with the records beside their release. It is exact, so it is never published."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks import checkpoints
from privgeo_tasks.columns.records import Records, sample_rows
from privgeo_tasks.common import files, partitions
from privgeo_tasks.common.arrays import Counts, Floats
from privgeo_tasks.common.ragged import run_of_each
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
from privgeo_tasks.release import preview
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.report import charts, layers, maps, page
from privgeo_tasks.scores.rulers import Ruler, count_on
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.job import Job

GRID_HALVINGS = 10
GRIDS_SHOWN = 7
FEWEST_RECORDS = 5  # no release follows a finer grid
TITLE = "Real"


def write_comparison(job: Job, path: Path | None = None) -> Path:
    path = path or files.private_folder(job.diagnostics / "compare") / "comparison.html"
    page.check_name(path, job.home)
    text = page.render("comparison.html", **compare(job))
    with files.atomic(path) as draft:
        draft.touch(mode=0o600)
        draft.write_bytes(text.encode())
    return path


def compare(job: Job) -> dict[str, Any]:
    """Reads the source again, as ingestion did. It spends nothing, and suits a blocked release too."""
    with Ledger.of(job.home) as ledger, raw_records.scratch(job) as scratch:
        booking = ledger.booking(job)
        if not booking or "score" not in booking.outputs or not checkpoints.PREVIEW.path(job).exists():
            raise InputError(f"{job.home.root} has no release {job.label!r} of {job.dataset!r}. Run it first.")
        release, source = WrittenRelease.of(job), open_source(job)
        if not release.rows:
            raise InputError(f"The release {job.label!r} is empty, so there is nothing to compare.")
        if source.crs.to_string() != release.frame.source_crs:
            raise InputError(f"The source's CRS has changed since {job.label!r} was released.")
        snapshot, tally = draft_snapshot(job, Key.load(job.home), source, release.frame, scratch / "records")
        try:
            ledger.check_fingerprints(job, snapshot.fingerprints)
            has_changed = False
        except InputError:
            has_changed = True
        about = {"dataset": job.dataset, "label": job.label, "status": booking.status, "tally": tally.lines()}
        return about | {"has_changed": has_changed} | _side_by_side(job, release, snapshot)


def _side_by_side(job: Job, release: WrittenRelease, snapshot: Snapshot) -> dict[str, Any]:
    columns = {name: release.columns[name] for name in job.contract.columns}
    sample = preview.load(job, release.columns)
    rulers = {name: _ruler(column, sample.values[name]) for name, column in columns.items()}
    count = partial(_count, rulers, release.frame)
    real_grid, *real = _total(count(snapshot.records(part, columns)) for part in range(snapshot.parts))
    released_grid, *released = _total(release.scan(count))
    real_layer, real_rows = _real_layer(job, release.frame, snapshot, columns)
    both = [real_layer, layers.released_layer(job, release, sample)]
    return {
        "real_rows": real_rows,
        "rows": release.rows,
        "is_sampled": len(real_layer.records) < real_rows or len(sample) < release.rows,
        "drawing": maps.draw(both, columns),
        "grids": _grid_errors(real_grid, released_grid, _side_m(release.frame))
        if not method_of(job.contract).keeps_features
        else [],
        "distances": {
            name: next(iter(exact_distances(ruler, theirs, ours).values())) / max(theirs.sum(), 1)
            for (name, ruler), theirs, ours in zip(rulers.items(), real, released, strict=True)
        },
        "charts": [
            charts.chart(name, column, sample.values[name], _reference(rulers[name], counts))
            for (name, column), counts in zip(columns.items(), real, strict=True)
        ],
    }


def _ruler(column: Column, released: Floats) -> Ruler:
    """The gate's own, with an edge at each of the chart's."""
    ruler, present = Ruler.of(column, released), np.sort(released[~np.isnan(released)])
    if ruler.edges is None or not len(present):
        return ruler
    edges = np.union1d(ruler.edges, charts.even_edges(column, present))
    return replace(ruler, edges=edges, size=len(edges) + 1)


def _reference(ruler: Ruler, counts: Counts) -> charts.Reference:
    edges = None if ruler.edges is None else np.append(ruler.edges, np.nextafter(ruler.edges[-1], np.inf))
    return charts.Reference(edges, counts[1:].astype(float), np.zeros(len(counts) - 1))


def _side_m(frame: Frame) -> float:
    west, south, east, north = frame.bounds_m
    return max(east - west, north - south)


def _count(rulers: Mapping[str, Ruler], frame: Frame, records: Records) -> list[Counts]:
    across = 1 << GRID_HALVINGS
    places = (np.nan_to_num([records.x_m, records.y_m]).T - frame.bounds_m[:2]) * across / _side_m(frame)
    squares = places.clip(0, across - 1).astype(np.intp) @ [across, 1]
    return [np.bincount(squares, minlength=across**2).reshape(across, across), *count_on(rulers, records)]


def _total(parts: Iterable[list[Counts]]) -> list[Counts]:
    total: list[Counts] = []
    for part in parts:
        total = list(map(np.add, total, part)) if total else part
    return total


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


def _real_layer(job: Job, frame: Frame, snapshot: Snapshot, columns: Mapping[str, Column]) -> tuple[maps.MapLayer, int]:
    """And the number of records."""
    rows = sum(pq.read_metadata(path).num_rows for path in snapshot.paths)
    read = partial(_thinned, job, frame, snapshot, columns)
    records = sample_rows(read, range(snapshot.parts), rows, preview.row_limit(len(columns)))
    if not method_of(job.contract).keeps_features or len(records) < rows:
        return maps.MapLayer(TITLE, records), rows
    structure, xy = from_columns(pa.concat_tables(map(partitions.read_table, snapshot.paths)))
    outlines = maps.Outlines.of(
        structure.dimension,
        np.column_stack(frame.to_metres(*xy[structure.vertex_ids].T)),
        run_of_each(structure.path_offsets),
        run_of_each(structure.part_offsets[structure.feature_offsets]),
    )
    return maps.MapLayer(TITLE, records, outlines), rows


def _thinned(
    job: Job, frame: Frame, snapshot: Snapshot, columns: Mapping[str, Column], stride: int, part: int
) -> Records:
    records = snapshot.records(part, columns)
    if method_of(job.contract).keeps_features:
        structure, xy = from_columns(partitions.read_table(snapshot.paths[part]))
        x_m, y_m = (structure.feature_means(axis) for axis in frame.to_metres(*xy.T))
        records = replace(records, x_m=x_m, y_m=y_m)
    return records.every(stride)
