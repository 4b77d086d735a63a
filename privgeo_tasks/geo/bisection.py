"""Compact parts of the plane, found by cutting a set of points in two again and again."""

from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats, Indices

SAME_PLACE_M = 0.01  # points that spread less than this are never parted


@dataclass(frozen=True)
class Bisection:
    """Convex parts that tile the plane. They are numbered so that consecutive parts are mostly neighbours."""

    cut_parts: Indices  # the part that each cut halves, numbered as they were at the time
    normals: Floats  # cuts × (x, y)
    offsets_m: Floats

    @classmethod
    def fit(cls, points_m: Floats, most_parts: int) -> "Bisection":
        """Keep cutting the part whose points lie farthest in all from their mean, across its longest axis.

        `points_m` has a row of x and a row of y. With fewer distinct places than parts, each gets a part of its own.
        """
        parts, spreads_m = [points_m], [_total_spread_m(points_m)]
        cut_parts, normals, offsets_m = [], [], []
        while len(parts) < most_parts and max(spreads_m) > 0:
            widest = int(np.argmax(spreads_m))
            part_m = parts[widest]
            normal = np.linalg.eigh(np.cov(part_m))[1][:, -1]
            offset_m = _along(normal, part_m).mean()
            is_beyond = _along(normal, part_m) > offset_m
            parts[widest : widest + 1] = halves = [part_m[:, ~is_beyond], part_m[:, is_beyond]]
            spreads_m[widest : widest + 1] = map(_total_spread_m, halves)
            cut_parts.append(widest)
            normals.append(normal)
            offsets_m.append(offset_m)
        return cls(np.array(cut_parts, np.int64), np.reshape(normals, (-1, 2)), np.array(offsets_m))

    def __len__(self) -> int:
        return len(self.cut_parts) + 1

    def coarsened(self, most_parts: int) -> "Bisection":
        """The same with only its first cuts, so that each new part is a union of these."""
        cuts = slice(most_parts - 1)
        return Bisection(self.cut_parts[cuts], self.normals[cuts], self.offsets_m[cuts])

    def locate(self, points_m: Floats) -> Indices:
        """The part that holds each point, which depends on that point alone."""
        members = [np.arange(points_m.shape[1])]
        for part, normal, offset_m in zip(self.cut_parts, self.normals, self.offsets_m, strict=True):
            rows = members[part]
            is_beyond = _along(normal, points_m.take(rows, axis=1)) > offset_m
            members[part : part + 1] = rows[~is_beyond], rows[is_beyond]
        parts = np.empty(points_m.shape[1], np.int64)
        for part, rows in enumerate(members):
            parts[rows] = part
        return parts

    def centres_m(self, points_m: Floats) -> Floats:
        """The mean of the points in each part, as a row of x and a row of y. Every part must hold one."""
        parts = self.locate(points_m)
        return np.array([np.bincount(parts, axis_m) for axis_m in points_m]) / np.bincount(parts)

    def separates(self, points_m: Floats) -> bool:
        """Whether each part holds only one of the places at which the points lie."""
        return bool(np.abs(points_m - self.centres_m(points_m)[:, self.locate(points_m)]).max() <= SAME_PLACE_M)


def _along(normal: Floats, points_m: Floats) -> Floats:
    """Each point's position along a direction. A matrix product would round differently on another processor."""
    return np.asarray(normal[0] * points_m[0] + normal[1] * points_m[1])


def _total_spread_m(points_m: Floats) -> float:
    spread_m = float(np.sqrt(points_m.var(axis=1).sum()))
    return points_m.shape[1] * spread_m if spread_m > SAME_PLACE_M else 0
