"""Who is on the other side of each segment of a set of polygons whose edges match."""

from functools import cached_property

import numpy as np
import shapely

from privgeo_tasks.measurements.ragged import Floats, Indices, greatest_of_each, scramble
from privgeo_tasks.topology.geometries import Geometries, vertex_keys

NOBODY = -1
POLYGONS_PER_BATCH = 50_000


class Borders:
    """Each segment runs with its own polygon on its left, so a neighbour has the same segment backwards."""

    def __init__(self, polygons: Geometries) -> None:
        batches = [
            _segments(polygons[start : start + POLYGONS_PER_BATCH], start)
            for start in range(0, max(len(polygons), 1), POLYGONS_PER_BATCH)
        ]
        self.segments: Floats = np.concatenate([segments for segments, _ in batches])
        self.owner: Indices = np.concatenate([owner for _, owner in batches])
        keys = _segment_keys(self.segments)
        order = np.argsort(keys)
        self._sorted_keys, self._sorted_owner = keys[order], self.owner[order]

    def right_of(self, segments: Floats) -> Indices:
        """The polygon to the right of each segment, or NOBODY."""
        keys = _segment_keys(segments[:, ::-1])
        order = np.argsort(keys)  # a search in order is several times as fast
        found = np.empty(len(keys), dtype=np.int64)
        found[order] = np.minimum(np.searchsorted(self._sorted_keys, keys[order]), len(self._sorted_keys) - 1)
        return np.where(self._sorted_keys[found] == keys, self._sorted_owner[found], NOBODY)

    @cached_property
    def neighbour(self) -> Indices:
        return self.right_of(self.segments)

    def gaps(self) -> Geometries:
        """The empty spaces that the polygons enclose."""
        shore = self.segments[self.neighbour == NOBODY]
        faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(shore)))
        segments, face_of = _segments(faces)
        is_land = self.right_of(segments[:, ::-1]) != NOBODY
        return np.delete(faces, face_of[is_land])

    def longest_neighbour(self, pieces: Geometries) -> Indices:
        """The polygon that shares the longest border with each piece, or NOBODY."""
        segments, piece_of = _segments(pieces)
        across = self.right_of(segments)
        shared = across != NOBODY
        pairs, pair_of = np.unique(np.column_stack([piece_of, across])[shared], axis=0, return_inverse=True)
        lengths = np.bincount(pair_of, np.hypot(*(segments[shared, 0] - segments[shared, 1]).T))
        bordered, longest = pairs[greatest_of_each(pairs[:, 0], lengths.astype(np.float64))].T
        hosts = np.full(len(pieces), NOBODY)
        hosts[bordered] = longest
        return hosts


def _segments(polygons: Geometries, first_index: int = 0) -> tuple[Floats, Indices]:
    parts, polygon_of = shapely.get_parts(shapely.orient_polygons(polygons), return_index=True)
    rings, part_of = shapely.get_rings(parts, return_index=True)
    xy, ring_of = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(ring_of[1:] == ring_of[:-1])
    return np.stack([xy[starts], xy[starts + 1]], axis=1), first_index + polygon_of[part_of[ring_of[starts]]]


def _segment_keys(segments: Floats) -> Indices:
    return scramble(vertex_keys(segments[:, 0])).view(np.int64) ^ vertex_keys(segments[:, 1])
