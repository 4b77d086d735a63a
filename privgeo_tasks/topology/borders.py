"""Match each polygon's segments with its neighbours', and find the boundary: the segments that have no match.

Polygons are oriented. Each segment then has its own polygon on its left, and a neighbour has it backwards.
"""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Indices, Mask
from privgeo_tasks.common.ragged import greatest_of_each, run_of_each
from privgeo_tasks.geo.geometries import Geometries, take_apart, vertex_keys
from privgeo_tasks.geo.structure import LINES, POLYGONS
from privgeo_tasks.topology.tiles import polygon_tiles

NO_POLYGON = -1


@dataclass(frozen=True)
class Segments:
    """Directed segments, and the geometry that each belongs to."""

    ends: Floats
    """For each segment, the x and y of its start and of its end."""
    owner: Indices

    @classmethod
    def of(cls, geometries: Geometries, dimension: int = POLYGONS) -> Self:
        """The segments of lines or polygons, less any that have no length."""
        structure, xy = take_apart(geometries, dimension)
        points = xy.view(np.complex128).ravel()
        starts = np.delete(structure.vertex_ids, structure.path_offsets[1:] - 1)
        starts = starts[points[starts] != points[starts + 1]]
        return cls(xy.take(starts[:, None] + np.arange(2), axis=0), run_of_each(structure.vertex_offsets)[starts])

    def take(self, chosen: Mask | Indices) -> Self:
        return type(self)(self.ends[chosen], self.owner[chosen])

    def lines(self) -> Geometries:
        return np.asarray(shapely.linestrings(self.ends))

    def matches(self) -> tuple[Mask, Mask]:
        """Whether each segment is on the boundary, and whether another polygon has it on the same side."""
        first, second = vertex_keys(self.ends.reshape(-1, 2)).reshape(-1, 2).T
        side = 2 * np.unique(first + second, return_inverse=True)[1] + (first < second)
        uses = np.bincount(side, minlength=2 * len(side))
        return uses[side ^ 1] == 0, uses[side] > 1

    def owners_of(self, ends: Floats) -> Indices:
        """The owner of the segment with each pair of `ends`, or `NO_POLYGON` if there is no such segment."""
        keys = vertex_keys(np.concatenate([self.ends, ends]).reshape(-1, 4))
        distinct, segment = np.unique(keys, return_inverse=True)
        owners = np.full(len(distinct), NO_POLYGON)
        owners[segment[: len(self.ends)]] = self.owner
        return owners[segment[len(self.ends) :]]

    def owners_along(self, lines: Geometries) -> Indices:
        """The owners of those segments that the lines run along, in the same direction."""
        return np.setdiff1d(self.owners_of(Segments.of(lines, LINES).ends), NO_POLYGON)


def boundary_of(polygons: Geometries, executor: Executor) -> Segments:
    """The segments with no polygon on their other side, in the order of their polygons."""
    tiles = polygon_tiles(polygons, np.flatnonzero(~shapely.is_empty(polygons)))
    jobs = [executor.submit(_own_boundary, polygons[tile.items], tile.items, tile.is_own) for tile in tiles]
    found = [Segments.of(polygons[:0]), *(job.result() for job in jobs)]
    boundary = Segments(np.concatenate([each.ends for each in found]), np.concatenate([each.owner for each in found]))
    return boundary.take(np.argsort(boundary.owner, kind="stable"))


def _own_boundary(polygons: Geometries, items: Indices, is_own: Mask) -> Segments:
    segments = Segments.of(polygons)
    own = segments.take(segments.matches()[0] & is_own[segments.owner])
    return Segments(own.ends, items[own.owner])


def gaps_within(boundary: Segments) -> Geometries:
    """The empty spaces that a layer's boundary encloses."""
    faces = shapely.orient_polygons(shapely.get_parts(shapely.polygonize(boundary.lines())))
    segments = Segments.of(faces)
    return np.delete(faces, segments.owner[boundary.owners_of(segments.ends) != NO_POLYGON])


def longest_neighbours(gaps: Geometries, boundary: Segments) -> Indices:
    """The polygon that shares the longest border with each gap."""
    segments = Segments.of(gaps)
    across = boundary.owners_of(segments.ends[:, ::-1])
    pairs, pair_of = np.unique(np.column_stack([segments.owner, across]), axis=0, return_inverse=True)
    lengths = np.bincount(pair_of, np.hypot(*np.diff(segments.ends, axis=1)[:, 0].T))
    return np.asarray(pairs[greatest_of_each(pairs[:, 0], lengths.astype(np.float64)), 1])
