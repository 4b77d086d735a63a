"""A density along the curve, and the points drawn from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo.hilbert import PIXELS
from privgeo_tasks.measurements.areas import NoisyAreas
from privgeo_tasks.measurements.cells import NoisyCells, NoisySize, expected_ks, laplace_variance
from privgeo_tasks.synthesis.points.areas import adjust_to_areas, keep_in_areas
from privgeo_tasks.synthesis.points.counts import estimate_counts
from privgeo_tasks.synthesis.points.land import Land
from privgeo_tasks.synthesis.points.marks import axis_marks
from privgeo_tasks.synthesis.points.smoothing import Tiles, ratio, spread

JITTER = 0.6  # of a point's own stretch: enough to break up lattices, and little enough to add no clumps
SPARSE_RATIO = 6  # of a point's land to the median point's
FEATHER = 0.7  # of the spacing between sparse points


@dataclass(frozen=True)
class PointModel:
    land: Land
    areas: Sequence[NoisyAreas]
    area_before: Floats  # the land, and the expected points, before each tile's edge
    count_before: Floats
    feather_m: Floats  # how far each tile's points are scattered
    marks_m: tuple[Floats, Floats]  # where x and y are scored
    expected_ks: float

    @classmethod
    def fit(cls, cells: NoisyCells, size: NoisySize, land: Land, areas: Sequence[NoisyAreas] = ()) -> "PointModel":
        counts = estimate_counts(cells, size, np.diff(land.area_up_to(cells.edges)))
        tiles = spread(cells.edges, counts, land)
        for layer in areas:
            tiles = adjust_to_areas(tiles, layer, land, laplace_variance(cells.scale))
        x_marks_m, y_marks_m, in_doubt = axis_marks(cells.edges, counts, land)
        return cls(
            land,
            areas,
            tiles.area_before,
            np.cumulative_sum(tiles.counts, include_initial=True),
            _feather(tiles) * (land.curve.side_m / PIXELS),
            (x_marks_m, y_marks_m),
            expected_ks(cells.scale, float(counts.sum()), len(counts), in_doubt),
        )

    @property
    def size(self) -> int:
        return round(float(self.count_before[-1]))

    def draw(self, rows: range, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Those rows of the layer, in curve order. Row i falls in the i-th stretch of equal expected count."""
        ranks = np.arange(rows.start, rows.stop) + 0.5 + JITTER * (rng.random(len(rows)) - 0.5)
        ranks *= self.count_before[-1] / self.size
        points_m = np.array(self.land.positions(np.interp(ranks, self.count_before, self.area_before)))
        tile = np.searchsorted(self.count_before, ranks) - 1
        feather_m = self.feather_m[tile]
        sparse = np.flatnonzero(feather_m)
        points_m[:, sparse] += rng.normal(0, feather_m[sparse], (2, len(sparse)))
        for layer in self.areas:
            middles_m = np.array(self.land.positions((self.area_before[tile] + self.area_before[tile + 1]) / 2))
            points_m = keep_in_areas(points_m, middles_m, layer.polygons)
        return self.land.bring_ashore(points_m[0], points_m[1], rng)


def _feather(tiles: Tiles) -> Floats:
    """In pixels. Where points are sparse the eye finds a cell's straight edge, so they are scattered across it."""
    areas = np.diff(tiles.area_before)
    room = ratio(areas, tiles.counts)
    is_sparse = room > SPARSE_RATIO * np.quantile(room, 0.5, weights=tiles.counts, method="inverted_cdf")
    return np.where(is_sparse, FEATHER * np.sqrt(np.minimum(room, areas)), 0)
