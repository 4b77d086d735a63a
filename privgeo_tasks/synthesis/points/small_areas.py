"""Making sure that each area gets its points, however small it is beside the tiles."""

import dataclasses

import numpy as np

from privgeo_tasks.common.arrays import Integers
from privgeo_tasks.measurements.areas import NoisyAreas, area_bins
from privgeo_tasks.synthesis.area_counts import rounded
from privgeo_tasks.synthesis.points.base_measure import BaseMeasure
from privgeo_tasks.synthesis.points.smoothing import Tiles, ratio

SURE_SIGMAS = 4  # a noisy count above this many is taken for records
MOST_MISSED = 0.001  # the share of records that may lie in areas too small for any tile
MOST_TILES = 1 << 20


def reaching_every_area(tiles: Tiles, areas: NoisyAreas, base: BaseMeasure) -> Tiles:
    """Quarter the tiles until they are smaller than the areas, and spread counts over areas that have none yet."""
    sure_counts = np.where(areas.noisy_counts > SURE_SIGMAS * areas.sigma, areas.noisy_counts, 0).astype(np.float64)
    while True:
        area, masses = _areas_of(tiles, areas, base), np.diff(tiles.mass_before)
        area_masses = np.bincount(area, masses, len(sure_counts)).astype(np.float64)
        if sure_counts[area_masses == 0].sum() <= MOST_MISSED * sure_counts.sum() or 4 * len(masses) > MOST_TILES:
            break
        edges = np.interp(np.arange(4 * len(masses) + 1) / 4, np.arange(len(masses) + 1), tiles.mass_before)
        tiles = Tiles(edges, tiles.cell.repeat(4), tiles.counts.repeat(4) / 4)
    is_empty = np.bincount(area, tiles.counts, len(sure_counts)) == 0
    return dataclasses.replace(tiles, counts=tiles.counts + masses * ratio(sure_counts * is_empty, area_masses)[area])


def in_whole_runs(tiles: Tiles, areas: NoisyAreas, base: BaseMeasure) -> Tiles:
    """Round the count of each run of tiles in one area, so that the area's points add up to its count.

    The curve enters an area many times, and drawing would otherwise round each visit by itself.
    """
    area = _areas_of(tiles, areas, base)
    is_first = np.diff(area, prepend=-1) != 0
    run, by_area = np.cumsum(is_first) - 1, np.argsort(area[is_first], kind="stable")
    counts = tiles.sum_by(run)
    whole = np.empty_like(counts)
    whole[by_area] = rounded(counts[by_area])
    return dataclasses.replace(tiles, counts=tiles.counts * ratio(whole, counts)[run])


def _areas_of(tiles: Tiles, areas: NoisyAreas, base: BaseMeasure) -> Integers:
    return area_bins(areas.polygons, *base.positions((tiles.mass_before[:-1] + tiles.mass_before[1:]) / 2))
