"""How much of the shared-vertex structure the written geometry still has."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Indices
from privgeo_tasks.common.ragged import run_of_each
from privgeo_tasks.geo.geometries import Geometries, vertex_keys
from privgeo_tasks.geo.graph import components, sharing_pairs
from privgeo_tasks.geo.structure import Structure


@dataclass(frozen=True)
class Connections:
    """The neighbours and connected components of a layer, before and after repair, as the certificate names them.

    Features are neighbours when they share a vertex.
    """

    neighbouring_pairs: int
    neighbours_kept_share: float
    components_before: int
    components: int


def compare_connections(structure: Structure, geometries: Geometries, executor: Executor) -> Connections:
    """Compare the features that share a vertex in the structure with those that share one in the geometries."""
    count = structure.feature_count
    job = executor.submit(_neighbours, structure.vertex_ids, run_of_each(structure.vertex_offsets), count)
    xy, feature_of = shapely.get_coordinates(geometries, return_index=True)
    after, components_after = _neighbours(np.unique(vertex_keys(xy), return_inverse=True)[1], feature_of, count)
    before, components_before = job.result()
    is_kept = np.isin(before, after, assume_unique=True)
    return Connections(
        len(is_kept), float(is_kept.mean()) if len(is_kept) else 1.0, components_before, components_after
    )


def _neighbours(vertex_ids: Indices, feature_of: Indices, feature_count: int) -> tuple[Indices, int]:
    """A key for each pair of features that share a vertex, and the number of connected components."""
    first, second = sharing_pairs(vertex_ids, feature_of)
    return first * feature_count + second, components(feature_count, first, second)[0]
