"""Where points may fall, as stretches of the curve. It follows from the contract alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.hilbert import AXIS_BITS, END, HilbertCurve

Contains = Callable[[Floats, Floats], NDArray[np.bool_]]

SHORE_SQUARES = (1 << 12, 1 << 15)  # along the outline: the more vertices it has, the more squares
WET_SHARE = 0.1  # of a shore square that holds some land, but not at its centre
# Points keep clear of the outline, so that they stay inside when they are rounded or a long edge is reprojected.
CLEARANCE_SHARE = 4e-6  # of the curve's side
CLEARANCE_M = (0.5, 5.0)
STRAY_STEPS = np.geomspace(1 / 64, 1, 12)
CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])


@dataclass(frozen=True)
class Land:
    curve: HilbertCurve
    contains: Contains
    edges: Integers  # of stretches: small squares along the outline, and runs that are all inside or all outside
    is_shore: NDArray[np.bool_]
    area_before: Floats  # each edge, in keys
    landings_m: Floats  # x and y of places just inside the outline
    shore_m: float  # the side of a shore square
    clearance_m: float

    @classmethod
    def of(cls, curve: HilbertCurve, outline_m: shapely.Geometry, contains: Contains) -> "Land":
        """The curve is unbroken, so between two shore squares it stays on one side, and one test tells which."""
        squares = np.clip(shapely.get_num_coordinates(outline_m), *SHORE_SQUARES)
        level = int(np.clip(np.log2(squares * curve.side_m / outline_m.length), 1, AXIS_BITS))
        shore_m, width = curve.side_m / (1 << level), END >> 2 * level
        traced_m, line = shapely.get_coordinates(
            shapely.segmentize(shapely.get_parts(outline_m), shore_m / 2), return_index=True
        )
        shore = np.unique(curve.keys(*_corners(traced_m, shore_m / 3)) & -width)

        # No more than keeps every point so close to the outline in a shore square.
        clearance_m = min(float(np.clip(CLEARANCE_SHARE * curve.side_m, *CLEARANCE_M)), shore_m / 12)
        enters_square = np.diff([curve.keys(*traced_m.T) & -width, line], prepend=-1).any(axis=0)
        probes_m = _corners(traced_m[enters_square], 2 * clearance_m)
        landings_m = probes_m[:, contains(*probes_m)]
        if not landings_m.size:
            raise InputError("boundary: it leaves no room for points inside the extent. Give polygons with some width.")

        edges = np.unique(np.concatenate([[0, END], shore, shore + width]))
        is_wet = np.isin(edges[:-1], curve.keys(*landings_m) & -width)
        shares = np.where(contains(*curve.positions(edges[:-1] + width // 2)), 1, WET_SHARE * is_wet)
        area_before = np.cumulative_sum(np.diff(edges) * shares, include_initial=True)
        return cls(curve, contains, edges, np.isin(edges[:-1], shore), area_before, landings_m, shore_m, clearance_m)

    def area_up_to(self, keys: Integers) -> Floats:
        return np.interp(keys, self.edges, self.area_before)

    def on_shore(self, keys: Integers) -> NDArray[np.bool_]:
        return self.is_shore[np.searchsorted(self.edges, keys, "right") - 1]

    def positions(self, areas: Floats) -> tuple[Floats, Floats]:
        """The places that have so much land before them."""
        keys = np.interp(areas, self.area_before, self.edges).astype(np.int64)
        return self.curve.positions(np.minimum(keys, END - 1))

    def bring_ashore(self, x_m: Floats, y_m: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Move strays inside by random steps. The nearest place inside would line them up along the shore."""
        points_m = np.array([x_m, y_m])
        strays = np.flatnonzero(~self._admits(x_m, y_m))
        strays = self._wander(points_m, strays, np.outer(STRAY_STEPS, np.full(len(strays), self.shore_m)), rng)
        if len(strays):
            landings = shapely.STRtree(shapely.points(*self.landings_m))
            landed_m = self.landings_m[:, landings.nearest(shapely.points(*points_m[:, strays]))]
            distances_m = np.hypot(*(landed_m - points_m[:, strays]))
            points_m[:, strays] = landed_m
            self._wander(points_m, strays, np.outer(STRAY_STEPS[::-1], distances_m), rng)
        return points_m[0], points_m[1]

    def _wander(self, points_m: Floats, strays: Integers, steps_m: Floats, rng: np.random.Generator) -> Integers:
        """Each stray takes the first of its steps that ends inside. Returns those that took none."""
        left = np.arange(len(strays))
        for step_m in steps_m:
            tried_m = points_m[:, strays[left]] + rng.normal(0, step_m[left], (2, len(left)))
            inside = self._admits(*tried_m)
            points_m[:, strays[left[inside]]] = tried_m[:, inside]
            left = left[~inside]
        return strays[left]

    def _admits(self, x_m: Floats, y_m: Floats) -> NDArray[np.bool_]:
        admitted = self.contains(x_m, y_m)
        close = admitted & self.on_shore(self.curve.keys(x_m, y_m))
        around = self.contains(*_corners(np.column_stack([x_m[close], y_m[close]]), self.clearance_m))
        admitted[close] = around.reshape(-1, len(CORNERS)).all(axis=1)
        return admitted


def _corners(points_m: Floats, reach_m: float) -> Floats:
    """The x and y of a small square's corners around each row."""
    return np.reshape(points_m[:, None] + CORNERS * reach_m, (-1, 2)).T
