"""A territory's outline, rasterised as squares of the Hilbert curve. Unlike a polygon, this works across map seams."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Integers, Mask
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.hilbert import AXIS_BITS, END, HilbertCurve

Contains = Callable[[Floats, Floats], Mask]

SQUARES = (1 << 12, 1 << 15)  # the fewest and most along the outline: the more vertices it has, the more squares
SLIVER_SHARE = 0.1  # taken to be inside, of a square that is partly inside, but not at its centre
# Points keep clear of the outline, so that they stay inside when they are rounded or a long edge is reprojected.
CLEARANCE_SHARE = 4e-6  # of the curve's side
CLEARANCE_M = (0.5, 5.0)  # the least and most
STEP_SHARES = np.geomspace(1 / 64, 1, 12)  # of a stray's longest random step
CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])


@dataclass(frozen=True)
class Border:
    """The curve, cut into squares on the outline and the stretches between them, each wholly inside or outside."""

    curve: HilbertCurve
    contains: Contains
    edges: Integers  # the keys between one stretch and the next
    is_square: Mask  # for each stretch
    inside_shares: Floats  # of each stretch
    anchors_m: Floats  # x and y of places just inside the outline
    square_m: float  # the side of a square
    clearance_m: float

    @classmethod
    def trace(cls, curve: HilbertCurve, edges_m: shapely.Geometry, contains: Contains) -> "Border":
        """Rasterise a territory, given its `edges_m` and `contains_m`."""
        wanted = np.clip(shapely.get_num_coordinates(edges_m), *SQUARES)
        level = int(np.clip(np.log2(wanted * curve.side_m / edges_m.length), 1, AXIS_BITS))
        square_m, width = curve.side_m / (1 << level), END >> 2 * level
        lines_m = shapely.segmentize(shapely.get_parts(edges_m), square_m / 2)
        traced_m, line = shapely.get_coordinates(lines_m, return_index=True)
        # `& -width` rounds a key down to the first of its square.
        squares = np.unique(curve.keys(*_corners(traced_m, square_m / 3)) & -width)

        # The clearance is capped, so that every point that close to the outline is in one of the squares.
        clearance_m = min(float(np.clip(CLEARANCE_SHARE * curve.side_m, *CLEARANCE_M)), square_m / 12)
        enters_square = np.diff([curve.keys(*traced_m.T) & -width, line], prepend=-1).any(axis=0)
        probes_m = _corners(traced_m[enters_square], 2 * clearance_m)
        anchors_m = probes_m[:, contains(*probes_m)]
        if not anchors_m.size:
            raise InputError("boundary: it leaves no room for points inside the extent. Give polygons with some width.")

        # The curve is unbroken, so between two squares it stays on one side, and one test tells which.
        edges = np.unique(np.concatenate([[0, END], squares, squares + width]))
        has_anchor = np.isin(edges[:-1], curve.keys(*anchors_m) & -width)
        shares = np.where(contains(*curve.positions(edges[:-1] + width // 2)), 1, SLIVER_SHARE * has_anchor)
        return cls(curve, contains, edges, np.isin(edges[:-1], squares), shares, anchors_m, square_m, clearance_m)

    def touches(self, keys: Integers) -> Mask:
        """Which keys lie in a square on the outline."""
        return self.is_square[np.searchsorted(self.edges, keys, "right") - 1]

    def scatter_inside(self, x_m: Floats, y_m: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Move strays inside by random steps. One that finds no way in goes to the nearest anchor, and steps on."""
        points_m = np.array([x_m, y_m])
        strays = np.flatnonzero(~self._is_well_inside(x_m, y_m))
        strays = self._step_inside(points_m, strays, np.outer(STEP_SHARES, np.full(len(strays), self.square_m)), rng)
        if len(strays):
            anchors = shapely.STRtree(shapely.points(*self.anchors_m))
            nearest_m = self.anchors_m[:, anchors.nearest(shapely.points(*points_m[:, strays]))]
            distances_m = np.hypot(*(nearest_m - points_m[:, strays]))
            points_m[:, strays] = nearest_m
            self._step_inside(points_m, strays, np.outer(STEP_SHARES[::-1], distances_m), rng)
        return points_m[0], points_m[1]

    def _step_inside(self, points_m: Floats, strays: Integers, steps_m: Floats, rng: np.random.Generator) -> Integers:
        """Move each stray, in place, by the first of its steps that ends inside. Returns those that took none."""
        left = np.arange(len(strays))
        for step_m in steps_m:
            tried_m = points_m[:, strays[left]] + rng.normal(0, step_m[left], (2, len(left)))
            inside = self._is_well_inside(*tried_m)
            points_m[:, strays[left[inside]]] = tried_m[:, inside]
            left = left[~inside]
        return strays[left]

    def _is_well_inside(self, x_m: Floats, y_m: Floats) -> Mask:
        inside = self.contains(x_m, y_m)
        close = inside & self.touches(self.curve.keys(x_m, y_m))
        around = self.contains(*_corners(np.column_stack([x_m[close], y_m[close]]), self.clearance_m))
        inside[close] = around.reshape(-1, len(CORNERS)).all(axis=1)
        return inside


def _corners(points_m: Floats, reach_m: float) -> Floats:
    """The x and y of a small square's corners around each row."""
    return np.reshape(points_m[:, None] + CORNERS * reach_m, (-1, 2)).T
