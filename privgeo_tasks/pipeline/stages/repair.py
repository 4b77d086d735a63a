"""Stage 5: valid geometry in the source's CRS, joined to its attributes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from privgeo_tasks import checkpoints
from privgeo_tasks.common import parallel, partitions
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column, Window, clocks
from privgeo_tasks.contract.columns import EPOCH
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.release import geoparquet
from privgeo_tasks.workspace.job import Job


def run(job: Job, ledger: Ledger) -> None:
    frame = checkpoints.FRAME.load(job)
    write_release(job, ["Point"], parallel.each(partial(_points, frame), checkpoints.LOCATIONS.paths(job)))


def write_release(job: Job, geometry_types: Sequence[str], geometries: Iterable[pa.Array]) -> None:
    """`geometries` has the WKB of each partition in turn."""
    frame, columns = checkpoints.FRAME.load(job), checkpoints.COLUMNS.load(job)
    parts = range(len(checkpoints.LOCATIONS.paths(job)))
    attributes = parallel.each(partial(_attributes, job, columns), parts)
    geoparquet.write(
        checkpoints.DATA.path(job),
        geoparquet.schema(columns, frame.source_crs, geometry_types),
        (values | {geoparquet.GEOMETRY: geometry} for values, geometry in zip(attributes, geometries, strict=True)),
    )


def _points(frame: Frame, path: Path) -> pa.Array:
    points = partitions.read(path)
    return wkb.from_points(*frame.to_source(points["x_m"], points["y_m"]))


def _attributes(job: Job, columns: Mapping[str, Column], index: int) -> dict[str, pa.Array]:
    values = partitions.read(checkpoints.ATTRIBUTES.paths(job)[index]) if columns else {}
    return {
        name: _times(values[name], column, job.contract.released_timezone(name), job.window)
        if name == job.contract.released_time
        else geoparquet.declared(values[name], column)
        for name, column in columns.items()
    }


def _times(values: Floats, column: Column, timezone: str, window: Window | None) -> pa.Array:
    """The time column, with only such dates and times as its zone has within the window."""
    if column.type == "date":
        days = [(clock - EPOCH).days for clock in window.clock_range(timezone)] if window else (-np.inf, np.inf)
        return geoparquet.declared(np.clip(values, *days), column)
    instants_s = clocks.spread_to_instants(np.floor(values), timezone)
    if window:
        instants_s = clocks.into_window(instants_s, timezone, window)
    return geoparquet.timestamps(instants_s if column.timezone else clocks.to_clock(instants_s, timezone), column)
