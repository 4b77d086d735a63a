"""How much of the shared-vertex structure the written geometry still has."""

from dataclasses import dataclass

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Indices
from privgeo_tasks.geo.structure import Structure
from privgeo_tasks.topology.geometries import Geometries, vertex_keys
from privgeo_tasks.topology.graph import component_labels, sharing_pairs


@dataclass(frozen=True)
class Connections:
    """Features are neighbours when they share a vertex."""

    neighbouring_pairs: int
    pairs_kept: int
    components_before: int
    components: int

    @property
    def share_kept(self) -> float:
        return self.pairs_kept / self.neighbouring_pairs if self.neighbouring_pairs else 1.0

    @classmethod
    def compare(cls, structure: Structure, geometries: Geometries) -> "Connections":
        count = structure.feature_count
        xy, feature_of = shapely.get_coordinates(geometries, return_index=True)
        before = sharing_pairs(*structure.owners())
        after = sharing_pairs(np.unique(vertex_keys(xy), return_inverse=True)[1], feature_of)
        kept = np.isin(before[0] * count + before[1], after[0] * count + after[1], assume_unique=True)
        return cls(len(kept), int(kept.sum()), _component_count(count, before), _component_count(count, after))


def _component_count(feature_count: int, pairs: tuple[Indices, Indices]) -> int:
    return int(component_labels(feature_count, *pairs).max()) + 1
