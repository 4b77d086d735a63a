"""A density along the Hilbert curve, and the points drawn from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo.border import Border
from privgeo_tasks.measurements.areas import NoisyAreas
from privgeo_tasks.measurements.cells import NoisyCells, laplace_variance
from privgeo_tasks.synthesis.points.areas import adjust_to_areas, keep_in_areas
from privgeo_tasks.synthesis.points.base_measure import BaseMeasure
from privgeo_tasks.synthesis.points.small_areas import in_whole_runs, reaching_every_area
from privgeo_tasks.synthesis.points.smoothing import Tiles, smooth


@dataclass(frozen=True)
class PointModel:
    """The expected number of points in each tile. It is fitted to noisy counts alone."""

    border: Border | None  # None where the base measure lies wholly inside the territory
    base: BaseMeasure
    areas: Sequence[NoisyAreas]
    mass_before: Floats  # each tile's edge
    count_before: Floats

    @classmethod
    def fit(
        cls, cells: NoisyCells, counts: Floats, border: Border, base: BaseMeasure, areas: Sequence[NoisyAreas] = ()
    ) -> "PointModel":
        """Spread the cells' estimated counts over tiles, and adjust those to the noisy counts by area."""
        return cls.of_tiles(smooth(cells.edges, counts, base), cells, border, base, areas)

    @classmethod
    def of_tiles(
        cls, tiles: Tiles, cells: NoisyCells, border: Border | None, base: BaseMeasure, areas: Sequence[NoisyAreas]
    ) -> "PointModel":
        """The model of these tiles, adjusted to the noisy counts by area."""
        for layer in areas:
            tiles = adjust_to_areas(reaching_every_area(tiles, layer, base), layer, base, laplace_variance(cells.scale))
        tiles = in_whole_runs(tiles, areas[-1], base) if areas else tiles
        return cls(border, base, areas, tiles.mass_before, np.cumulative_sum(tiles.counts, include_initial=True))

    @property
    def size(self) -> int:
        """The number of points in the release."""
        return round(float(self.count_before[-1]))

    def resized(self, size: int) -> "PointModel":
        """The same density, for a release of so many points."""
        return replace(self, count_before=self.count_before * (size / self.count_before[-1]))

    def draw(self, rows: range, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Those rows' x and y, by systematic sampling: row i is the middle of the i-th stretch of equal count."""
        ranks = (np.arange(rows.start, rows.stop, rows.step) + 0.5) * (self.count_before[-1] / self.size)
        points_m = self.base.positions(np.interp(ranks, self.count_before, self.mass_before))
        if self.border is None:
            return points_m[0], points_m[1]
        for layer in self.areas:
            tile = np.searchsorted(self.count_before, ranks) - 1
            middles_m = self.base.positions((self.mass_before[tile] + self.mass_before[tile + 1]) / 2)
            points_m = keep_in_areas(points_m, middles_m, layer.polygons)
        return self.border.scatter_inside(points_m[0], points_m[1], rng)
