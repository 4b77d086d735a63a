"""How much of the shared-vertex structure the written geometry still has."""

from dataclasses import dataclass

import numpy as np
import shapely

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


def compare_connections(structure: Structure, geometries: Geometries) -> Connections:
    """Compare the features that share a vertex in the structure with those that share one in the geometries."""
    count = structure.feature_count
    xy, feature_of = shapely.get_coordinates(geometries, return_index=True)
    before = sharing_pairs(*structure.owners())
    after = sharing_pairs(np.unique(vertex_keys(xy), return_inverse=True)[1], feature_of)
    is_kept = np.isin(before[0] * count + before[1], after[0] * count + after[1], assume_unique=True)
    kept_share = float(is_kept.mean()) if len(is_kept) else 1.0
    return Connections(len(is_kept), kept_share, components(count, *before)[0], components(count, *after)[0])
