"""Where points may fall, as stretches of the curve. It follows from the contract alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from privgeo_tasks.errors import InputError
from privgeo_tasks.measurements.curve import AXIS_BITS, END, Curve, Floats, Integers

Contains = Callable[[Floats, Floats], NDArray[np.bool_]]

SHORE_SQUARES = (1 << 11, 1 << 16)  # along the outline: the more vertices it has, the more squares
WET_SHARE = 0.05  # of a shore square whose centre is outside; never none, since it may hold an islet
STRAY_TRIES = 60
STRAY_GROWTH = 1.15  # of the step, with each try


@dataclass(frozen=True)
class Land:
    curve: Curve
    contains: Contains
    edges: Integers  # of stretches: small squares along the outline, and runs that are all inside or all outside
    area_before: Floats  # each edge, in keys
    refuges: Integers  # keys that are known to be inside
    shore_m: float  # the side of a shore square

    @classmethod
    def survey(cls, curve: Curve, outline_m: shapely.Geometry, contains: Contains) -> "Land":
        """The curve is unbroken, so between two shore squares it stays on one side, and one test tells which."""
        squares = np.clip(shapely.get_num_coordinates(outline_m), *SHORE_SQUARES)
        level = int(np.clip(np.log2(squares * curve.side_m / outline_m.length), 1, AXIS_BITS))
        shore_m, width = curve.side_m / (1 << level), END >> 2 * level
        shore = np.unique(curve.keys(*shapely.get_coordinates(shapely.segmentize(outline_m, shore_m / 2)).T) & -width)
        edges = np.unique(np.concatenate([[0, END], shore, shore + width]))
        centres = edges[:-1] + width // 2
        inside = contains(*curve.positions(centres))
        if not inside.any():
            raise InputError("boundary: it leaves no room for points inside the extent. Give polygons with some width.")
        areas = np.diff(edges) * np.where(inside, 1, WET_SHARE * np.isin(edges[:-1], shore))
        return cls(curve, contains, edges, np.cumulative_sum(areas, include_initial=True), centres[inside], shore_m)

    def area_up_to(self, keys: Integers) -> Floats:
        return np.interp(keys, self.edges, self.area_before)

    def positions(self, areas: Floats) -> tuple[Floats, Floats]:
        """The places that have so much land before them."""
        return self.curve.positions(
            np.minimum(np.interp(areas, self.area_before, self.edges), END - 1).astype(np.int64)
        )

    def bring_ashore(self, x_m: Floats, y_m: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Strays try random steps of growing length. The nearest place inside would line them up along the shore."""
        points_m, strays = np.array([x_m, y_m]), np.flatnonzero(~self.contains(x_m, y_m))
        for attempt in range(STRAY_TRIES):
            if not len(strays):
                break
            tried_m = points_m[:, strays] + rng.normal(0, self.shore_m / 2 * STRAY_GROWTH**attempt, (2, len(strays)))
            inside = self.contains(*tried_m)
            points_m[:, strays[inside]] = tried_m[:, inside]
            strays = strays[~inside]
        next_refuge = np.searchsorted(self.refuges, self.curve.keys(*points_m[:, strays]))
        points_m[:, strays] = self.curve.positions(self.refuges.take(next_refuge, mode="clip"))
        return points_m[0], points_m[1]
