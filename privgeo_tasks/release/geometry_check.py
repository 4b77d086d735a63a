"""The gate's first check, on the geometry as it is written."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from privgeo_tasks import checkpoints
from privgeo_tasks.checkpoints.shapes import are_single_points, load_shapes
from privgeo_tasks.common import parallel, partitions
from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import Geometries
from privgeo_tasks.geo.structure import TYPE_NAMES
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.methods import method_of
from privgeo_tasks.release.geoparquet import GEOMETRY, geometry_columns, read_row_group
from privgeo_tasks.topology.checks import evident_fault, topology_fault
from privgeo_tasks.topology.repair import Topology
from privgeo_tasks.workspace.job import Job


def geometry_fault(job: Job) -> str | None:
    """Describe the first fault of the written geometry, if it has one."""
    path = checkpoints.DATA.path(job)
    frame, topology = checkpoints.FRAME.load(job), job.contract.geometry.topology
    expected = checkpoints.LOCATIONS.count_rows(job)
    if (rows := pq.read_metadata(path).num_rows) != expected:
        return f"the release has {rows:,} features in place of {expected:,}."
    if not method_of(job.contract).keeps_features or are_single_points(job):
        return _point_fault(path, frame)
    return topology_fault(_geometries(path), load_shapes(job), topology, Territory(frame), parallel.executor())


def published_geometry_fault(path: Path, frame: Frame, topology: Topology) -> str | None:
    """Describe the first fault that can be found from nothing but the published file."""
    types = json.loads(pq.read_schema(path).metadata[b"geo"])["columns"][GEOMETRY]["geometry_types"]
    if types == ["Point"]:
        return _point_fault(path, frame)
    return evident_fault(_geometries(path), TYPE_NAMES.index(types[0]), topology, Territory(frame), parallel.executor())


def _geometries(path: Path) -> Geometries:
    return wkb.parse(partitions.read_table(path, [GEOMETRY])[0])


def _point_fault(path: Path, frame: Frame) -> str | None:
    strays = sum(parallel.each(partial(_count_strays, path, frame), range(pq.read_metadata(path).num_row_groups)))
    where = "on the `place_on` layer, inside the extent" if frame.place_on else "inside the extent"
    return f"{strays:,} features are not points {where}." if strays else None


def _count_strays(path: Path, frame: Frame, group: int) -> int:
    ends = read_row_group(path, group, geometry_columns(pq.read_schema(path))).values()
    inside = [_is_allowed(frame, *wkb.to_points(points)[:2]) for points in ends]
    return int(np.count_nonzero(~np.all(inside, axis=0)))


def _is_allowed(frame: Frame, x: Floats, y: Floats) -> Mask:
    inside = Territory(frame).contains(x, y)
    return inside & frame.place_on.holds_m(*frame.to_metres(x, y)) if frame.place_on else inside
