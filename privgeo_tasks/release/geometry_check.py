"""The gate's first check, on the geometry as it is written."""

from functools import partial

import numpy as np
import pyarrow.parquet as pq

from privgeo_tasks import parallel, partitions, wkb
from privgeo_tasks.job import Job
from privgeo_tasks.measurements.shape_files import are_single_points, load_shapes
from privgeo_tasks.release import geoparquet
from privgeo_tasks.release.reading import Written


def geometry_fault(job: Job) -> str | None:
    release = Written.of(job)
    if not job.contract.synthesizes:
        if not are_single_points(job.work / "perturb"):
            return _shape_fault(job, release)
        if release.rows != (expected := pq.read_metadata(job.work / "perturb" / "features.parquet").num_rows):
            return f"the release has {release.rows:,} features in place of {expected:,}."
    strays = sum(parallel.each(partial(_count_strays, release), range(pq.read_metadata(release.path).num_row_groups)))
    return f"{strays:,} features are not points inside the extent." if strays else None


def _shape_fault(job: Job, release: Written) -> str | None:
    import shapely

    from privgeo_tasks.topology.checks import topology_fault
    from privgeo_tasks.topology.territory import Territory

    encoded = partitions.read_table(release.path, [geoparquet.GEOMETRY])[0]
    geometries = shapely.from_wkb(encoded.to_numpy(), on_invalid="ignore")
    shapes, topology = load_shapes(job.work / "perturb"), job.contract.geometry.topology
    return topology_fault(geometries, shapes, topology, Territory(release.frame), parallel.executor())


def _count_strays(release: Written, group: int) -> int:
    (geometry,) = geoparquet.read_row_group(release.path, group, [geoparquet.GEOMETRY]).values()
    x, y, _ = wkb.to_points(geometry)
    return int(np.count_nonzero(~release.frame.contains(x, y)))
