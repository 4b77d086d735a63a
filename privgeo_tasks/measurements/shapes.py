"""A layer as distinct vertices and the structure that joins them: all that `displace` and `public` let out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.measurements.ragged import (
    Floats,
    Indices,
    Mask,
    distinct_pairs,
    keep_items,
    next_in_cycle,
    run_of_each,
    take_runs,
)

POINTS, LINES, POLYGONS = 0, 1, 2
TYPE_NAMES = ("Point", "LineString", "Polygon")


@dataclass(frozen=True)
class Structure:
    """Features are runs of parts, parts are runs of paths, and paths are runs of vertex ids.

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
        """Cuts `vertex_ids` into features."""
        return self.path_offsets[self.part_offsets[self.feature_offsets]]

    def feature_means(self, of_vertex: Floats) -> Floats:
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

    def renumbered(self, new_ids: Indices) -> Self:
        """With vertex v called `new_ids[v]`. A vertex that then follows itself is listed once."""
        return replace(self, vertex_ids=new_ids[self.vertex_ids]).without_repeats()

    def without_repeats(self, positions: NDArray[np.complex128] | None = None) -> Self:
        """Without each vertex that has the id, or else the position, of the next one."""
        ids = self.vertex_ids
        marks = ids if positions is None else positions[ids]
        starts, ends = self.steps()
        kept = np.ones(len(ids), dtype=bool)
        kept[starts] = marks[starts] != marks[ends]
        kept[self.path_offsets[:-1]] |= np.diff(keep_items(self.path_offsets, kept)) == 0
        return replace(self, vertex_ids=ids[kept], path_offsets=keep_items(self.path_offsets, kept))

    def with_paths(self, kept: Mask) -> Self:
        """Without the other paths, and without parts whose first path is gone. Every feature keeps its place."""
        kept_parts = kept[self.part_offsets[:-1]]
        kept = kept & kept_parts[run_of_each(self.part_offsets)]
        items, path_offsets = take_runs(self.path_offsets, np.flatnonzero(kept))
        part_offsets = keep_items(self.part_offsets, kept)[np.append(kept_parts, True)]
        feature_offsets = keep_items(self.feature_offsets, kept_parts)
        return type(self)(self.dimension, self.vertex_ids[items], path_offsets, part_offsets, feature_offsets)


@dataclass(frozen=True)
class NoisyShapes:
    structure: Structure
    xy_m: Floats
    """One row for each distinct vertex, in the working CRS."""
    sigma_m: Floats
    """The standard deviation of each vertex's noise along each axis: zero where geometry is public."""
    public_xy: Floats | None = None
    """Where geometry is public, the vertices as the source has them, so that no round trip moves them."""

    def places(self) -> dict[str, Floats]:
        """What the attribute model knows of each feature's geometry, named as in `Records`."""
        x_m, y_m = self.centres_m().T
        return {"x_m": x_m, "y_m": y_m} | ({} if self.structure.dimension == POINTS else {"size": self.sizes()})

    def centres_m(self) -> Floats:
        """The mean of each feature's vertices."""
        return np.column_stack([self.structure.feature_means(axis) for axis in self.xy_m.T])

    def sizes(self) -> Floats:
        """Each line's length in metres, or each polygon's area in square metres."""
        structure = self.structure
        starts, ends = structure.steps()
        path_of = run_of_each(structure.path_offsets)[starts]
        points = self.xy_m.view(np.complex128).ravel()[structure.vertex_ids]
        along = points[ends] - points[starts]
        if structure.dimension == POLYGONS:
            from_first = points[starts] - points[structure.path_offsets[path_of]]
            of_path = -np.abs(np.bincount(path_of, (from_first.conj() * along).imag)) / 2
            of_path[structure.part_offsets[:-1]] *= -1  # shells add, and holes take away
        else:
            of_path = np.bincount(path_of, np.abs(along)).astype(np.float64)
        return np.maximum(np.add.reduceat(of_path, structure.part_offsets[structure.feature_offsets[:-1]]), 0)
