"""The point model on a `place_on` layer: each cell's count is shared among the layer's sites in it.

Nothing is smoothed. On roads and on addresses, smoothing as on open land raised the error of counts by 2% to 7%.
"""

from collections.abc import Sequence

import numpy as np

from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.common.ragged import sum_by
from privgeo_tasks.geo.place_layer import PlaceLayer
from privgeo_tasks.measurements.areas import NoisyAreas
from privgeo_tasks.measurements.cells import NoisyCells, NoisyJunctions
from privgeo_tasks.synthesis.points.base_measure import SiteMeasure
from privgeo_tasks.synthesis.points.model import PointModel
from privgeo_tasks.synthesis.points.smoothing import Tiles, ratio

LOG_FACTOR_RANGE = (-20.0, 20.0)  # of the factor on the junctions' masses
BISECTIONS = 20


def fit_on_layer(
    cells: NoisyCells,
    counts: Floats,
    layer: PlaceLayer,
    base: SiteMeasure,
    junctions: NoisyJunctions | None,
    areas: Sequence[NoisyAreas],
) -> PointModel:
    """A model in which each site is a tile, with a share of its cell's count in proportion to its mass."""
    cell, masses = np.searchsorted(cells.edges, layer.keys, "right") - 1, layer.masses
    if junctions:
        masses = np.where(layer.is_junction, masses * _junction_factor(counts, cell, layer, junctions.share), masses)
    site_counts = masses * ratio(counts, sum_by(cell, masses, len(counts)))[cell]
    return PointModel.of_tiles(Tiles(base.mass_before, cell, site_counts), cells, None, base, areas)


def _junction_factor(counts: Floats, cell: Integers, layer: PlaceLayer, share: float) -> float:
    """The one factor on the junctions' masses that brings their share of all points closest to `share`."""
    at_junctions = sum_by(cell, layer.masses * layer.is_junction, len(counts))
    elsewhere = sum_by(cell, layer.masses * ~layer.is_junction, len(counts))
    low, high = LOG_FACTOR_RANGE
    for _ in range(BISECTIONS):
        factor = float(np.exp(middle := (low + high) / 2))
        reached = np.average(ratio(factor * at_junctions, factor * at_junctions + elsewhere), weights=counts)
        low, high = (middle, high) if reached < share else (low, middle)
    return factor
