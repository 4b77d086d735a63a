"""The gate's first check, on the geometry as it is written."""

from functools import partial

import numpy as np
import pyarrow.parquet as pq

from privgeo_tasks import parallel, wkb
from privgeo_tasks.job import Job
from privgeo_tasks.release import geoparquet
from privgeo_tasks.release.reading import Written


def geometry_fault(job: Job) -> str | None:
    release = Written.of(job)
    strays = sum(parallel.each(partial(_count_strays, release), range(pq.read_metadata(release.path).num_row_groups)))
    return f"{strays:,} features are not points inside the extent." if strays else None


def _count_strays(release: Written, group: int) -> int:
    (geometry,) = geoparquet.read_row_group(release.path, group, [geoparquet.GEOMETRY]).values()
    x, y, _ = wkb.to_points(geometry)
    return int(np.count_nonzero(~release.frame.contains(x, y)))
