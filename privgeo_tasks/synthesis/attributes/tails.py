"""Links within the outermost levels, which are too wide to leave to chance.

The top level of prices may run from one million to eight, and the dearest homes in it should also be the largest. No
table is that fine, so the links that the rows' levels show are carried on into the tails by a Gaussian copula.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.levels import Levels

SAMPLE_ROWS = 1 << 14
RIDGE = 1e-3  # keeps the covariance invertible where one variable decides another
LEAST_RANK = 1e-9


class Tails:
    """The normal scores of some rows' ordered variables, which are refined as each one's tails are drawn."""

    def __init__(self, drawn: Mapping[Levels, Cells]) -> None:
        self._drawn = {levels: cells for levels, cells in drawn.items() if levels.variable.is_ordered}
        self._scores = [_mean_scores(levels).take(cells) for levels, cells in self._drawn.items()]
        if len(self._scores) > 1:
            sample = np.array([scores[:: len(scores) // SAMPLE_ROWS + 1] for scores in self._scores], float)
            self._precision = np.linalg.inv(sample @ sample.T / max(sample.shape[1], 1) + RIDGE * np.eye(len(sample)))

    def arrange(self, levels: Levels, draws: Floats, rng: np.random.Generator) -> None:
        """Exchange the `draws` within each outer level, so that they follow what the other variables predict.

        A draw is a position within a level. The same ones are used, so the variable's distribution stays.
        """
        if levels not in self._drawn or len(self._drawn) < 2:
            return
        index, ranks = list(self._drawn).index(levels), _edge_ranks(levels)
        precision = self._precision[index]
        for level in np.flatnonzero((ranks[1:] < tuning.TAIL_SHARE) | (ranks[:-1] > 1 - tuning.TAIL_SHARE)):
            rows = np.flatnonzero(self._drawn[levels] == level)
            # The variable's own score is the same in all these rows, so it need not be left out.
            predicted = -precision @ np.array([scores.take(rows) for scores in self._scores])
            rows = rows[np.argsort(predicted + rng.normal(0, precision[index] ** 0.5, len(rows)))]
            draws[rows] = np.sort(draws[rows])
            self._scores[index][rows] = ndtri(np.interp(draws[rows], (0, 1), ranks[level : level + 2]))


def _edge_ranks(levels: Levels) -> Floats:
    """The share of the values that lie below each level, and then 1. Nulls are left out."""
    below = np.append(0, np.cumsum(levels.shares[: len(levels) - levels.has_missing_level]))
    ranks: Floats = (below / below[-1]).clip(LEAST_RANK, 1 - LEAST_RANK)
    return ranks


def _mean_scores(levels: Levels) -> Floats:
    """The mean normal score of each level's values, and then 0 for nulls."""
    ranks = _edge_ranks(levels)
    densities = np.exp(-(ndtri(ranks) ** 2) / 2) / np.sqrt(2 * np.pi)
    return np.append(-np.diff(densities) / np.maximum(np.diff(ranks), LEAST_RANK), 0).astype(np.float32)
