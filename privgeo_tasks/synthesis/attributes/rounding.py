"""Draws whose counts stay close to what was expected of them, where independent draws would stray by a square root."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.measurements.tables import cross
from privgeo_tasks.synthesis.attributes import tuning

Weights = NDArray[np.float32]  # rows × levels


def even_draws(groups: Cells, rng: np.random.Generator) -> Floats:
    """Uniform numbers, spread evenly over every run of a group's rows: a scrambled van der Corput sequence."""
    sequence = rng.integers(1 << 32, size=1, dtype=np.uint32)
    while len(sequence) < len(groups):
        # Each number becomes two that lie half the range apart, in random order.
        firsts = sequence >> 1 | rng.integers(2, size=len(sequence), dtype=np.bool_).astype(np.uint32) << 31
        sequence = np.column_stack([firsts, firsts ^ np.uint32(1 << 31)]).ravel()
    draws = np.empty(len(groups))
    draws[np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")] = sequence[: len(groups)]
    return draws * 2.0**-32


def stratified(draws: Floats, groups: Cells, rng: np.random.Generator) -> Floats:
    """The draws in the same order within each group, but spaced exactly evenly there, from a random start."""
    order, sizes = np.argsort(groups + draws), np.bincount(groups)
    firsts = np.cumsum(sizes) - sizes - rng.random(len(sizes))
    spaced = np.empty(len(draws))
    spaced[order] = (np.arange(len(draws)) - firsts.repeat(sizes)) / sizes.repeat(sizes)
    return spaced


def choose(weights: Weights, draws: Floats) -> Cells:
    """Choose each row's level, by inverting its cumulative distribution at its draw."""
    running = weights.T.copy()
    for level in range(1, len(running)):
        running[level] += running[level - 1]
    thresholds = running[-1] * draws.astype(np.float32)
    levels: Cells = (running[:-1] < thresholds).sum(axis=0, dtype=np.uint16)
    return levels


def polish(levels: Cells, rows: Cells, odds: Weights, draws: Floats, tables: Sequence[tuple[Cells, Floats]]) -> None:
    """Redraw some rows until the levels have, within each group of each table, the proportions that it gives.

    `odds` and `draws` are those of `rows`. With the same draws, only as many rows change as a correction needs.
    """
    leverage = len(levels) / len(rows)
    all_others = [
        _cross_table(groups, levels, table) - _cross_table(groups[rows], levels[rows], table)
        for groups, table in tables
    ]
    for step in tuning.POLISH_STEPS:
        for (groups, table), others in zip(tables, all_others, strict=True):
            found = others + _cross_table(groups[rows], levels[rows], table)
            wanted = table * (found.sum(axis=1) / (table.sum(axis=1) + 1e-9))[:, None]
            shortfall = (wanted - found) * leverage / (np.maximum(wanted, found) + 2 * leverage)
            odds *= np.exp(step * shortfall.clip(-1, 1), dtype=np.float32).take(groups[rows], axis=0)
            levels[rows] = choose(odds, draws)


def _cross_table(groups: Cells, levels: Cells, like: Floats) -> Cells:
    """Count the rows by group and level, in a table shaped as `like`."""
    return cross([groups, levels], like.shape)
