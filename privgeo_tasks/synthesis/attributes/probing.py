"""How strong each link is, between two variables or between place and one. A number costs far less than a table."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.measurements.tables import Comparison, Oracle
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.places import Places

MOST_PAIRS = 1300  # all those of 50 variables
PRECISION = 0.01  # wanted of a strength
PORTIONS = (0.005, 0.1)
MOST_ZONES = 64
REQUIRED_STRENGTH = 0.2  # at the least, so that a required link is measured finely and not shrunk away
ZONE_ROWS = 100  # at the least
LEAST_STRENGTH = 0.25  # of what chance gives: the release follows the records, chance and all


@dataclass(frozen=True, eq=False)
class Link:
    first: Levels | None  # None is place
    second: Levels
    strength: float  # the L1 distance from independence, from 0 to 2
    is_required: bool


def probe(
    oracle: Oracle, placed: Sequence[Levels], pairs: Mapping[tuple[Levels, Levels], bool], places: Places, size: int
) -> list[Link]:
    """`pairs` come in order of preference, each with whether it is required."""
    candidates: dict[tuple[Levels | None, Levels], bool] = {(None, levels): False for levels in placed}
    candidates.update(itertools.islice(pairs.items(), MOST_PAIRS))
    candidates.update((pair, True) for pair, is_required in pairs.items() if is_required)
    if not candidates:
        return []
    comparisons, by_chance = zip(*(_independence(*pair, places, size) for pair in candidates), strict=True)
    portion = float(np.clip(len(candidates) * (oracle.sigma / size / PRECISION) ** 2, *PORTIONS))
    distances = oracle.compare("link strengths", comparisons, portion).clip(0, 2 * size) / size
    chance = np.array(by_chance)
    strengths = np.sqrt(np.maximum(distances**2 - chance**2, (LEAST_STRENGTH * chance) ** 2))
    return [
        Link(first, second, max(float(strength), REQUIRED_STRENGTH * is_required), is_required)
        for ((first, second), is_required), strength in zip(candidates.items(), strengths, strict=True)
    ]


def _independence(first: Levels | None, second: Levels, places: Places, size: int) -> tuple[Comparison, float]:
    """The table that no link would give, and how far chance and the marginals' noise would put the records from it."""
    row_groups = first.coarse_groups if first else places.runs(min(MOST_ZONES, size // ZONE_ROWS + 2))
    row_shares = np.bincount(row_groups, first.shares if first else places.masses / size)
    column_shares = np.bincount(second.coarse_groups, second.shares)
    expected = size * np.outer(row_shares, column_shares)
    variances = expected + (size * second.marginal.sigma * row_shares[:, None]) ** 2
    variances += (size * first.marginal.sigma * column_shares) ** 2 if first else expected * column_shares
    table = (first.axis if first else places.sites, second.axis)
    comparison = Comparison(table, (row_groups, second.coarse_groups), np.rint(expected).astype(np.int64))
    return comparison, float(np.minimum(np.sqrt(2 / np.pi * variances), 2 * expected).sum() / size)
