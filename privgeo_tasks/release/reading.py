"""A written release, read back as `Records`, so that what is scored and drawn is what is published."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks import checkpoints
from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records, sample_rows
from privgeo_tasks.common import parallel
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.destination import Destination
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.measurements.trips import trip_numbers
from privgeo_tasks.release import geoparquet
from privgeo_tasks.workspace.job import Job

Result = TypeVar("Result")


@dataclass(frozen=True)
class WrittenRelease:
    """The GeoParquet file that `repair` wrote, with the frame and columns that are needed to read it."""

    path: Path
    frame: Frame
    columns: Mapping[str, Column]
    destination: Destination | None = None

    @classmethod
    def of(cls, job: Job) -> "WrittenRelease":
        columns = checkpoints.COLUMNS.load(job)
        return cls(checkpoints.DATA.path(job), checkpoints.FRAME.load(job), columns, job.contract.destination)

    @property
    def rows(self) -> int:
        return int(pq.read_metadata(self.path).num_rows)

    def scan(self, look: Callable[[Records], Result]) -> Iterator[Result]:
        """The result of `look` on each row group. A line or polygon stands at its centroid."""
        return parallel.each(partial(self._look_at, look), self._groups)

    def sample(self, at_most: int) -> Records:
        """About so many evenly spaced rows."""
        return sample_rows(self._read_every, self._groups, self.rows, at_most)

    @property
    def _groups(self) -> range:
        return range(pq.read_metadata(self.path).num_row_groups)

    def _look_at(self, look: Callable[[Records], Result], group: int) -> Result:
        return look(self._read_every(1, group))

    def _read_every(self, stride: int, group: int) -> Records:
        table = geoparquet.read_row_group(self.path, group)
        if stride > 1:
            table = {name: array.take(np.arange(0, len(array), stride)) for name, array in table.items()}
        values = {name: type_of(column).from_arrow(table[name]) for name, column in self.columns.items()}
        points_m = self._positions_m(table[geoparquet.GEOMETRY])
        if end := self.destination:
            values |= trip_numbers(end, points_m, self._positions_m(table[end.name]))
        return Records(points_m[0], points_m[1], values)

    def _positions_m(self, geometries: pa.Array) -> Floats:
        points_m = np.array(self.frame.to_metres(*wkb.centroids(geometries)))
        return self.frame.place_on.restored_m(points_m) if self.frame.place_on else points_m
