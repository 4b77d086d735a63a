"""Stage 5 of `displace` and `public`: geometry that keeps its topology's promises, joined to its attributes."""

from dataclasses import asdict

import pyarrow as pa
import shapely

from privgeo_tasks import checkpoints
from privgeo_tasks.checkpoints.shapes import load_shapes
from privgeo_tasks.common import parallel, partitions
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import Geometries
from privgeo_tasks.geo.structure import POINTS, TYPE_NAMES
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements.shapes import NoisyShapes
from privgeo_tasks.methods import method_of
from privgeo_tasks.pipeline.stages.repair import write_release
from privgeo_tasks.topology.connections import compare_connections
from privgeo_tasks.topology.repair import repair
from privgeo_tasks.workspace.job import Job


def run(job: Job, ledger: Ledger) -> None:
    """Repair the released shapes, and write them with their attributes."""
    shapes, territory = load_shapes(job), Territory(checkpoints.FRAME.load(job))
    kind, rows = TYPE_NAMES[shapes.structure.dimension], partitions.PARTITION_ROWS
    batches = [slice(start, start + rows) for start in range(0, shapes.structure.feature_count, rows)]
    if shapes.structure.is_points:
        write_release(job, [kind], (_point_wkb(shapes, territory, batch) for batch in batches))
    else:
        geometries = _repaired(job, shapes, territory)
        encoded = (pa.array(shapely.to_wkb(geometries[batch], byte_order=1), pa.binary()) for batch in batches)
        write_release(job, [kind, f"Multi{kind}"], encoded, _areas_of(geometries, territory.frame))


def _areas_of(geometries: Geometries, frame: Frame) -> dict[str, Floats]:
    """Look up each shape's areas at a point that lies on it, as the mean of its vertices may not."""
    if not frame.areas:
        return {}
    points, is_line = shapely.point_on_surface(geometries), shapely.get_dimensions(geometries) == 1
    points[is_line] = shapely.line_interpolate_point(geometries[is_line], 0.5, normalized=True)
    x_m, y_m = frame.to_metres(shapely.get_x(points), shapely.get_y(points))
    return {name: layer.codes(x_m, y_m) for name, layer in frame.areas.items()}


def _point_wkb(shapes: NoisyShapes, territory: Territory, rows: slice) -> pa.Array:
    """Encode some rows of a layer of single points, whose rows stand in the order of their vertices."""
    if shapes.public_xy is not None:
        return wkb.from_points(*shapes.public_xy[rows].T)
    return wkb.from_points(*territory.frame.to_source(*territory.confine(shapes.xy_m[rows]).T))


def _repaired(job: Job, shapes: NoisyShapes, territory: Territory) -> Geometries:
    """Repair the shapes, and save what repair did for the certificate."""
    topology = job.contract.geometry.topology
    repaired = repair(shapes, topology, territory, parallel.executor())
    if shapes.structure.dimension != POINTS:
        facts: dict[str, object] = {"topology": topology}
        if not method_of(job.contract).has_own_draws:
            facts |= asdict(compare_connections(shapes.structure, repaired.geometries, parallel.executor()))
        facts |= {"slivers_removed": repaired.slivers_removed, "features_rehoused": repaired.placeholder_count}
        checkpoints.REPAIR_FACTS.save(job, facts)
    return repaired.geometries
