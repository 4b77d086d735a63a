"""A density along the Hilbert curve, and the points drawn from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo.border import Border
from privgeo_tasks.geo.hilbert import PIXELS
from privgeo_tasks.measurements.areas import NoisyAreas
from privgeo_tasks.measurements.cells import NoisyCells, laplace_variance
from privgeo_tasks.synthesis.points import tuning
from privgeo_tasks.synthesis.points.areas import adjust_to_areas, keep_in_areas
from privgeo_tasks.synthesis.points.base_measure import BaseMeasure
from privgeo_tasks.synthesis.points.smoothing import Tiles, ratio, smooth


@dataclass(frozen=True)
class PointModel:
    """The expected number of points in each tile. It is fitted to noisy counts alone."""

    border: Border
    base: BaseMeasure
    areas: Sequence[NoisyAreas]
    mass_before: Floats  # each tile's edge
    count_before: Floats
    scatter_m: Floats  # how far each tile's points are scattered

    @classmethod
    def fit(
        cls, cells: NoisyCells, counts: Floats, border: Border, base: BaseMeasure, areas: Sequence[NoisyAreas] = ()
    ) -> "PointModel":
        """Spread the cells' estimated counts over tiles, and adjust those to the noisy counts by area."""
        tiles = smooth(cells.edges, counts, base)
        for layer in areas:
            tiles = adjust_to_areas(tiles, layer, base, laplace_variance(cells.scale))
        count_before = np.cumulative_sum(tiles.counts, include_initial=True)
        return cls(border, base, areas, tiles.mass_before, count_before, _scatter(tiles) * (base.curve.side_m / PIXELS))

    @property
    def size(self) -> int:
        """The number of points in the release."""
        return round(float(self.count_before[-1]))

    def draw(self, rows: range, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Those rows' x and y, by stratified sampling: row i falls in the i-th stretch of equal expected count."""
        ranks = np.arange(rows.start, rows.stop) + 0.5 + tuning.JITTER * (rng.random(len(rows)) - 0.5)
        ranks *= self.count_before[-1] / self.size
        points_m = self.base.positions(np.interp(ranks, self.count_before, self.mass_before))
        tile = np.searchsorted(self.count_before, ranks) - 1
        scatter_m = self.scatter_m[tile]
        sparse = np.flatnonzero(scatter_m)
        points_m[:, sparse] += rng.normal(0, scatter_m[sparse], (2, len(sparse)))
        for layer in self.areas:
            middles_m = self.base.positions((self.mass_before[tile] + self.mass_before[tile + 1]) / 2)
            points_m = keep_in_areas(points_m, middles_m, layer.polygons)
        return self.border.scatter_inside(points_m[0], points_m[1], rng)


def _scatter(tiles: Tiles) -> Floats:
    """How far to scatter each tile's points, in pixels, so that no cell's straight edge shows among sparse ones."""
    areas = np.diff(tiles.mass_before)
    room = ratio(areas, tiles.counts)
    is_sparse = room > tuning.SPARSE_RATIO * np.quantile(room, 0.5, weights=tiles.counts, method="inverted_cdf")
    return np.where(is_sparse, tuning.SPARSE_SCATTER * np.sqrt(np.minimum(room, areas)), 0)
