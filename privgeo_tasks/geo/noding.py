"""Give each edge the vertices of other features that lie on it, so that features which touch move together.

Bricks in courses, and a street that ends on another, touch without a shared vertex. `displace` is private for the
layer as it is after this step: such a vertex counts as shared, and which vertices are shared is not hidden.
"""

from dataclasses import replace

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.common.ragged import offsets_of, run_of_each
from privgeo_tasks.geo.graph import edges_of
from privgeo_tasks.geo.structure import POLYGONS, Structure

ON_EDGE_M = 0.01  # allows for rounded coordinates, and for an edge that was straight on another map
CLEAR_OF_ENDS_M = 10 * ON_EDGE_M  # nearer than this, it is the same corner drawn twice


def noded(structure: Structure, xy_m: Floats) -> Structure:
    """The structure of a coverage or network, with a shared vertex at every T-junction."""
    ids = structure.vertex_ids
    starts, ends, loose = _unmatched(structure)
    segments = shapely.linestrings(np.stack([xy_m[ids[starts]], xy_m[ids[ends]]], axis=1))
    step, found = shapely.STRtree(shapely.points(xy_m[loose])).query(segments, "dwithin", ON_EDGE_M)
    starts, ends, vertices = starts[step], ends[step], loose[found]

    from_start_m, from_end_m = (np.hypot(*(xy_m[vertices] - xy_m[ids[end]]).T) for end in (starts, ends))
    feature_of = run_of_each(structure.vertex_offsets)
    uses = np.flatnonzero(np.isin(ids, vertices, kind="table"))
    count = structure.feature_count
    is_own = np.isin(vertices * count + feature_of[starts], ids[uses] * count + feature_of[uses])
    added = np.flatnonzero(~is_own & (np.minimum(from_start_m, from_end_m) > CLEAR_OF_ENDS_M))
    added = added[np.lexsort((vertices[added], from_start_m[added], starts[added]))]
    new_places = offsets_of(1 + np.bincount(starts[added], minlength=len(ids)))
    vertex_ids = np.insert(ids, starts[added] + 1, vertices[added])
    return replace(structure, vertex_ids=vertex_ids, path_offsets=new_places[structure.path_offsets])


def _unmatched(structure: Structure) -> tuple[Indices, Indices, Indices]:
    """The steps that may lack a vertex, and the vertices that they may lack."""
    starts, ends = structure.steps()
    if structure.dimension != POLYGONS:
        return starts, ends, structure.line_ends()
    edges = edges_of(structure)
    is_unshared = edges.uses[edges.of_step] == 1
    return starts[is_unshared], ends[is_unshared], np.unique(edges.ends[edges.uses == 1])
