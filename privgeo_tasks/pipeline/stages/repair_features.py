"""Stage 5 of `displace` and `public`: geometry that keeps its topology's promises, joined to its attributes."""

from collections.abc import Callable
from dataclasses import asdict

import pyarrow as pa
import shapely

from privgeo_tasks import checkpoints
from privgeo_tasks.checkpoints.shapes import load_shapes
from privgeo_tasks.common import parallel, partitions
from privgeo_tasks.geo import wkb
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
    if shapes.structure.is_points:
        kinds, encode = [kind], _points(shapes, territory)
    else:
        kinds, encode = [kind, f"Multi{kind}"], _shapes(job, shapes, territory)
    starts = range(0, shapes.structure.feature_count, rows)
    write_release(job, kinds, (encode(slice(start, start + rows)) for start in starts))


def _points(shapes: NoisyShapes, territory: Territory) -> Callable[[slice], pa.Array]:
    """A function that encodes a slice of single points as WKB. Rows stand in the order of their vertices."""
    if (public_xy := shapes.public_xy) is not None:
        return lambda rows: wkb.from_points(*public_xy[rows].T)
    return lambda rows: wkb.from_points(*territory.frame.to_source(*territory.confine(shapes.xy_m[rows]).T))


def _shapes(job: Job, shapes: NoisyShapes, territory: Territory) -> Callable[[slice], pa.Array]:
    """Repair the shapes, save what repair did, and return a function that encodes a slice of them as WKB."""
    topology = job.contract.geometry.topology
    repaired = repair(shapes, topology, territory, parallel.executor())
    if shapes.structure.dimension != POINTS:
        facts: dict[str, object] = {"topology": topology}
        if not method_of(job.contract).has_own_draws:
            facts |= asdict(compare_connections(shapes.structure, repaired.geometries))
        facts |= {"slivers_removed": repaired.slivers_removed, "features_rehoused": repaired.placeholder_count}
        checkpoints.REPAIR_FACTS.save(job, facts)
    return lambda rows: pa.array(shapely.to_wkb(repaired.geometries[rows], byte_order=1), pa.binary())
