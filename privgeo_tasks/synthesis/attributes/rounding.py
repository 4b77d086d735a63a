"""Draws whose counts stay close to what was expected of them, where independent draws would stray by a square root."""

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.measurements.records import Floats

Weights = NDArray[np.float32]  # rows × levels


def even_draws(groups: Cells, rng: np.random.Generator) -> Floats:
    """Uniform numbers, spread evenly over every run of a group's rows: a scrambled van der Corput sequence."""
    sequence = rng.random(1)
    while len(sequence) < len(groups):
        flips = rng.integers(2, size=len(sequence), dtype=np.bool_)
        doubled = np.empty(2 * len(sequence))
        doubled[::2], doubled[1::2] = sequence + flips, sequence + ~flips
        sequence = doubled / 2
    draws = np.empty(len(groups))
    draws[np.argsort(groups.astype(np.uint16), kind="stable")] = sequence[: len(groups)]
    return draws


def choose(weights: Weights, draws: Floats) -> Cells:
    """Each row's level, by inverting its distribution."""
    running = np.ascontiguousarray(weights.T)
    for level in range(1, len(running)):
        running[level] += running[level - 1]
    thresholds = running[-1] * draws.astype(np.float32)
    levels: Cells = (running[:-1] < thresholds).sum(axis=0, dtype=np.uint16)
    return levels
