"""How strong each link is, between two variables or between place and one. A number costs far less than a table."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.measurements.tables import Comparison, Oracle
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.places import Places

MOST_PAIRS = 1300  # all those of 50 variables


@dataclass(frozen=True, eq=False)
class Link:
    """A dependence between two variables, or between place and one, with its noisy strength."""

    first: Levels | None  # None is place
    second: Levels
    strength: float  # the L1 distance from independence, from 0 to 2
    is_required: bool


def probe(
    oracle: Oracle, placed: Sequence[Levels], pairs: Mapping[tuple[Levels, Levels], bool], places: Places, size: int
) -> list[Link]:
    """Measure the strength of each candidate link: those of `placed` to place, and the `pairs`.

    `pairs` come in order of preference, each with whether it is required.
    """
    candidates: dict[tuple[Levels | None, Levels], bool] = {(None, levels): False for levels in placed}
    candidates.update(itertools.islice(pairs.items(), MOST_PAIRS))
    candidates.update((pair, True) for pair, is_required in pairs.items() if is_required)
    if not candidates:
        return []
    comparisons, by_chance = zip(*(_independence(*pair, places, size) for pair in candidates), strict=True)
    portion = float(
        np.clip(len(candidates) * (oracle.sigma / size / tuning.STRENGTH_SIGMA) ** 2, *tuning.PROBE_PORTIONS)
    )
    distances = oracle.compare("link strengths", comparisons, portion).clip(0, 2 * size) / size
    chance = np.array(by_chance)
    strengths = np.sqrt(np.maximum(distances**2 - chance**2, (tuning.LEAST_STRENGTH * chance) ** 2))
    return [
        Link(first, second, max(float(strength), tuning.REQUIRED_STRENGTH * is_required), is_required)
        for ((first, second), is_required), strength in zip(candidates.items(), strengths, strict=True)
    ]


def _independence(first: Levels | None, second: Levels, places: Places, size: int) -> tuple[Comparison, float]:
    """The table that no link would give, and how far chance and the marginals' noise would put the records from it."""
    row_groups = (
        first.coarse_groups if first else places.runs(min(tuning.MOST_PROBE_ZONES, size // tuning.PROBE_ZONE_ROWS + 2))
    )
    row_shares = np.bincount(row_groups, first.shares if first else places.masses / size)
    column_shares = np.bincount(second.coarse_groups, second.shares)
    expected = size * np.outer(row_shares, column_shares)
    variances = expected + (size * second.marginal.sigma * row_shares[:, None]) ** 2
    variances += (size * first.marginal.sigma * column_shares) ** 2 if first else expected * column_shares
    table = (first.axis if first else places.sites, second.axis)
    comparison = Comparison(table, (row_groups, second.coarse_groups), np.rint(expected).astype(np.int64))
    return comparison, float(np.minimum(np.sqrt(2 / np.pi * variances), 2 * expected).sum() / size)
