"""Find layers whose polygons lie in piles, as buffers do, although their topology says that none may overlap.

Repair would have to cut the layer at every crossing of two edges, and would leave most features as specks.
"""

from functools import partial
from pathlib import Path

import numpy as np
import shapely

from privgeo_tasks.common import parallel, partitions
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.confidential.stored_features import STORED, from_columns
from privgeo_tasks.contract import Contract
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import vertex_keys

FEW_CROSSINGS = 50_000  # repair cuts so many in a few seconds
MAX_CROSSINGS_PER_EDGE = 3  # where neighbours each draw their own border, there is at most about one
SAMPLED_CROSSINGS = 200  # that the sample of a layer at the limit has, on average

PILED = (
    "The polygons overlap so heavily that their edges cross each other many times over. Under geometry.topology: "
    "{topology} no two may overlap, so most would shrink to specks. Write geometry.topology: independent, which lets "
    "them overlap, or dissolve the layer first."
)


def causes(contract: Contract, frame: Frame, snapshot: Snapshot) -> list[str]:
    """Why the layer's overlaps forbid its release. The words give no count away."""
    topology = contract.geometry.topology
    if topology not in ("disjoint", "coverage") or not snapshot.paths:
        return []
    edge_counts, samples_m, weights = zip(*parallel.each(partial(_sample_edges, frame), snapshot.paths), strict=True)
    edges, weight = shapely.linestrings(np.concatenate(samples_m)), np.concatenate(weights)
    one, other = shapely.STRtree(edges).query(edges, predicate="crosses")
    crossings = np.sum(weight[one] * weight[other]) / 2
    return [PILED.format(topology=topology)] if crossings > _most_crossings(sum(edge_counts)) else []


def _most_crossings(edge_count: int) -> int:
    return FEW_CROSSINGS + MAX_CROSSINGS_PER_EDGE * edge_count


def _sample_edges(frame: Frame, path: Path) -> tuple[int, Floats, Floats]:
    """A partition's number of edges, the ends of a sample of them in metres, and how many edges each stands for."""
    structure, xy = from_columns(partitions.read_table(path, STORED))
    starts, ends = structure.steps()
    share = np.sqrt(SAMPLED_CROSSINGS / _most_crossings(len(starts)))
    # An edge is chosen by its own position, so that the order of the rows has no say.
    is_chosen = vertex_keys(xy + 2 * xy.take(ends, axis=0)).view(np.uint64) < share * 2.0**64
    ends_m = np.stack(frame.to_metres(*xy[np.stack([starts[is_chosen], ends[is_chosen]])].T), axis=-1)
    ends_m = ends_m[np.isfinite(ends_m).all(axis=(1, 2))]  # the far side of the globe may have no place on the map
    return len(starts), ends_m, np.full(len(ends_m), 1 / share)
