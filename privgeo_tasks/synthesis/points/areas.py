"""Bring the tiles' counts toward the noisy counts by area, most where a cell lies across a border."""

import dataclasses

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo.polygons import Polygons
from privgeo_tasks.measurements.areas import NoisyAreas, area_bins
from privgeo_tasks.synthesis.points import tuning
from privgeo_tasks.synthesis.points.base_measure import BaseMeasure
from privgeo_tasks.synthesis.points.smoothing import Tiles, ratio

SHRINK_FACTORS = (0.7, 0.5, 0.3, 0.15, 0)  # tried in turn on a point's distance from its tile's middle
NEWTON_ROUNDS = 8  # one would do, but that no piece can go below zero


def adjust_to_areas(tiles: Tiles, areas: NoisyAreas, base: BaseMeasure, cell_variance: float) -> Tiles:
    """The tiles with their counts reconciled with the areas' noisy counts, by weighted least squares.

    A piece is the part of a cell in one area. An area's shortfall is shared between its pieces and its own noise,
    in proportion to their variances.
    """
    area_count = len(areas.noisy_counts)
    area = area_bins(areas.polygons, *base.positions((tiles.mass_before[:-1] + tiles.mass_before[1:]) / 2))
    pieces, piece = np.unique(tiles.cell * area_count + area, return_inverse=True)
    piece_cell, piece_area = np.divmod(pieces, area_count)
    piece_counts, cell_counts = tiles.sum_by(piece), tiles.sum_by(tiles.cell)[piece_cell]
    shares = ratio(piece_counts, cell_counts)
    variances = shares**2 * cell_variance + tuning.BORDER_DOUBT * cell_counts**2 * shares * np.maximum(1 - shares, 0)
    # Where density steps at a border, the pieces all err one way, and the shortfall shows by how much.
    shortfalls = areas.noisy_counts - np.bincount(piece_area, piece_counts, area_count)
    unexplained = shortfalls**2 - tuning.NOISE_ALLOWANCE * areas.sigma**2
    area_variances = np.bincount(piece_area, variances, area_count).astype(np.float64)
    variances *= np.maximum(ratio(unexplained, area_variances), 1)[piece_area]
    gains, adjusted = np.zeros(area_count), piece_counts
    for _ in range(NEWTON_ROUNDS):
        shortfalls = areas.noisy_counts - np.bincount(piece_area, adjusted, area_count) - areas.sigma**2 * gains
        gains += shortfalls / (np.bincount(piece_area, variances * (adjusted > 0), area_count) + areas.sigma**2)
        adjusted = np.maximum(piece_counts + variances * gains[piece_area], 0)
    counts = tiles.counts * ratio(adjusted, piece_counts)[piece]
    return dataclasses.replace(tiles, counts=counts) if counts.sum() >= 1 else tiles


def keep_in_areas(points_m: Floats, middles_m: Floats, polygons: Polygons) -> Floats:
    """Move each point toward its tile's middle until it is in the same area, for which the tile was counted."""
    wanted = area_bins(polygons, *middles_m)
    moved_m, strays = points_m.copy(), np.arange(len(wanted))
    for factor in SHRINK_FACTORS:
        strays = strays[area_bins(polygons, *moved_m[:, strays]) != wanted[strays]]
        moved_m[:, strays] = middles_m[:, strays] + factor * (points_m - middles_m)[:, strays]
    return moved_m
