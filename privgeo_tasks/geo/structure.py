"""A layer's shapes as vertex ids, and the paths, parts and features that join them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats, Indices, Mask
from privgeo_tasks.common.ragged import distinct_pairs, keep_items, next_in_cycle, run_of_each, take_runs

POINTS, LINES, POLYGONS = 0, 1, 2
TYPE_NAMES = ("Point", "LineString", "Polygon")


@dataclass(frozen=True)
class Structure:
    """How vertices make up features: a feature is a run of parts, a part of paths, and a path of vertex ids.

    A path is a point, a line or a ring. A ring does not repeat its first vertex, and a part's first ring is its shell.
    """

    dimension: int
    vertex_ids: Indices
    path_offsets: Indices
    part_offsets: Indices
    feature_offsets: Indices

    @property
    def feature_count(self) -> int:
        return len(self.feature_offsets) - 1

    @property
    def is_points(self) -> bool:
        """Whether every feature is one point."""
        return len(self.vertex_ids) == self.feature_count

    @property
    def vertex_offsets(self) -> Indices:
        """The offsets that cut `vertex_ids` into features."""
        return self.path_offsets[self.part_offsets[self.feature_offsets]]

    def feature_means(self, of_vertex: Floats) -> Floats:
        """The mean of a value over each feature's vertices."""
        if self.is_points:
            return of_vertex[self.vertex_ids]
        offsets = self.vertex_offsets
        return np.asarray(np.add.reduceat(of_vertex[self.vertex_ids], offsets[:-1]) / np.diff(offsets))

    def owners(self) -> tuple[Indices, Indices]:
        """Each (vertex, feature that has it) once, sorted by vertex."""
        return distinct_pairs(self.vertex_ids, run_of_each(self.vertex_offsets))

    def steps(self) -> tuple[Indices, Indices]:
        """Where in `vertex_ids` each segment of each path starts and ends."""
        following = next_in_cycle(self.path_offsets)
        starts = np.arange(len(following))
        if self.dimension == POLYGONS:
            return starts, following
        return starts[following > starts], following[following > starts]

    def line_ends(self) -> Indices:
        """The vertices at which a path starts or ends."""
        return np.union1d(self.vertex_ids[self.path_offsets[:-1]], self.vertex_ids[self.path_offsets[1:] - 1])

    def renumbered(self, new_ids: Indices) -> Self:
        """A copy in which vertex v is called `new_ids[v]`. A vertex that then follows itself is listed once."""
        return replace(self, vertex_ids=new_ids[self.vertex_ids]).without_repeats()

    def without_repeats(self, positions: NDArray[np.complex128] | None = None) -> Self:
        """A copy without each vertex that has the same id as the next one, or the same of the `positions` if given."""
        ids = self.vertex_ids
        marks = ids if positions is None else positions[ids]
        starts, ends = self.steps()
        kept = np.ones(len(ids), dtype=bool)
        kept[starts] = marks[starts] != marks[ends]
        kept[self.path_offsets[:-1]] |= np.diff(keep_items(self.path_offsets, kept)) == 0
        return replace(self, vertex_ids=ids[kept], path_offsets=keep_items(self.path_offsets, kept))

    def with_paths(self, kept: Mask) -> Self:
        """A copy with only the `kept` paths, less the parts whose first path is gone. Every feature keeps its place."""
        kept_parts = kept[self.part_offsets[:-1]]
        kept = kept & kept_parts[run_of_each(self.part_offsets)]
        items, path_offsets = take_runs(self.path_offsets, np.flatnonzero(kept))
        part_offsets = keep_items(self.part_offsets, kept)[np.append(kept_parts, True)]
        feature_offsets = keep_items(self.feature_offsets, kept_parts)
        return type(self)(self.dimension, self.vertex_ids[items], path_offsets, part_offsets, feature_offsets)
