"""Stage 5: valid geometry in the source's CRS, joined to its attributes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from privgeo_tasks import checkpoints
from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.temporal import Temporal
from privgeo_tasks.common import parallel, partitions
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.contract import Column
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.release import geoparquet
from privgeo_tasks.workspace.job import Job


def run(job: Job, ledger: Ledger) -> None:
    frame = checkpoints.FRAME.load(job)
    write_release(job, ["Point"], parallel.each_here(partial(_points, frame), checkpoints.LOCATIONS.paths(job)))


def write_release(
    job: Job, geometry_types: Sequence[str], geometries: Iterable[pa.Array], areas: Mapping[str, Floats] | None = None
) -> None:
    """Write the release's GeoParquet. `geometries` has the WKB of each partition in turn.

    `areas` has every row's code in each layer, where those that stage 4 looked up do not hold.
    """
    frame, columns = checkpoints.FRAME.load(job), checkpoints.COLUMNS.load(job)
    parts = range(len(checkpoints.LOCATIONS.paths(job)))
    attributes = parallel.each_here(partial(_attributes, job, frame, columns, areas or {}), parts)
    geoparquet.write(
        checkpoints.DATA.path(job),
        geoparquet.schema(columns, frame.source_crs, geometry_types, job.contract.destination),
        (values | {geoparquet.GEOMETRY: geometry} for values, geometry in zip(attributes, geometries, strict=True)),
    )


def _points(frame: Frame, path: Path, axes: Sequence[str] = ("x_m", "y_m")) -> pa.Array:
    return wkb.from_points(*frame.to_source(*partitions.read(path, list(axes)).values()))


def _attributes(
    job: Job, frame: Frame, columns: Mapping[str, Column], areas: Mapping[str, Floats], index: int
) -> dict[str, pa.Array]:
    """All that one partition has besides its main geometry."""
    values = partitions.read(checkpoints.ATTRIBUTES.paths(job)[index]) if columns else {}
    values |= {name: codes[index * PARTITION_ROWS :][:PARTITION_ROWS] for name, codes in areas.items()}
    released = {name: _released(job, name, column, values[name]) for name, column in columns.items()}
    if end := job.contract.destination:
        released[end.name] = _points(frame, checkpoints.LOCATIONS.paths(job)[index], (end.x_name, end.y_name))
    return released


def _released(job: Job, name: str, column: Column, values: Floats) -> pa.Array:
    kind = type_of(column)
    if isinstance(kind, Temporal) and name == job.contract.released_time:
        return kind.to_arrow_within(values, job.contract.released_timezone(name), job.window)
    return geoparquet.declared(values, column)
