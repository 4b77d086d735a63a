"""Find the polygon on the other side of each segment, where neighbours' edges match exactly."""

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Indices, Mask
from privgeo_tasks.common.ragged import greatest_of_each, run_of_each, scramble
from privgeo_tasks.geo.geometries import Geometries, take_apart, vertex_keys
from privgeo_tasks.geo.structure import POLYGONS

NO_POLYGON = -1


class Borders:
    """An index of the segments of oriented polygons.

    Each segment has its own polygon on its left, so a neighbour has the same segment backwards.
    """

    def __init__(self, polygons: Geometries) -> None:
        self._segments = _Segments(polygons)
        order = np.argsort(self._segments.forwards)
        self._keys, self._owners = self._segments.forwards[order], self._segments.owner[order]
        self._is_boundary = self._owner_of(self._segments.backwards) == NO_POLYGON

    def boundary(self) -> Geometries:
        """The segments with no polygon on their other side, as lines."""
        return np.asarray(shapely.linestrings(self._segments.ends(self._is_boundary)))

    def unmatched(self) -> Indices:
        """The polygons that have a boundary segment, or a segment that another polygon has on the same side."""
        is_repeat = self._keys[1:] == self._keys[:-1]
        doubled = [self._owners[1:][is_repeat], self._owners[:-1][is_repeat]]
        return np.unique(np.concatenate([self._segments.owner[self._is_boundary], *doubled]))

    def gaps(self) -> Geometries:
        """The empty spaces that the polygons enclose."""
        faces = shapely.orient_polygons(shapely.get_parts(shapely.polygonize(self.boundary())))
        segments = _Segments(faces)
        return np.delete(faces, segments.owner[self._owner_of(segments.forwards) != NO_POLYGON])

    def longest_neighbour(self, gaps: Geometries) -> Indices:
        """The polygon that shares the longest border with each gap."""
        segments = _Segments(gaps)
        across = self._owner_of(segments.backwards)
        pairs, pair_of = np.unique(np.column_stack([segments.owner, across]), axis=0, return_inverse=True)
        lengths = np.bincount(pair_of, np.hypot(*np.diff(segments.ends(slice(None)), axis=1)[:, 0].T))
        return np.asarray(pairs[greatest_of_each(pairs[:, 0], lengths.astype(np.float64)), 1])

    def _owner_of(self, keys: Indices) -> Indices:
        """The polygon that has each hashed segment, or `NO_POLYGON`."""
        order = np.argsort(keys)  # a search in order is several times as fast
        found = np.empty(len(keys), dtype=np.int64)
        found[order] = np.minimum(np.searchsorted(self._keys, keys[order]), len(self._keys) - 1)
        return np.where(self._keys[found] == keys, self._owners[found], NO_POLYGON)


class _Segments:
    """Each segment's polygon, and a hash of the segment in either direction."""

    def __init__(self, polygons: Geometries) -> None:
        structure, self._xy = take_apart(polygons, POLYGONS)
        self._starts = np.delete(structure.vertex_ids, structure.path_offsets[1:] - 1)
        self.owner = run_of_each(structure.vertex_offsets)[self._starts]
        keys = vertex_keys(self._xy)
        as_start = scramble(keys).view(np.int64)
        self.forwards = as_start[self._starts] ^ keys[self._starts + 1]
        self.backwards = as_start[self._starts + 1] ^ keys[self._starts]

    def ends(self, chosen: Mask | slice) -> Floats:
        """The two end points of each chosen segment."""
        return self._xy.take(self._starts[chosen, None] + np.arange(2), axis=0)
