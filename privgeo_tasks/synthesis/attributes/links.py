"""Which links to measure, between two variables or between place and one, how finely, and for how much budget."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.measurements.records import Floats
from privgeo_tasks.measurements.tables import Comparison, NoisyTable, Query, Surveyor
from privgeo_tasks.synthesis.attributes.levels import Levels, View
from privgeo_tasks.synthesis.attributes.places import Places, Zones

MOST_CANDIDATE_PAIRS = 1300
PAIRS_PER_VARIABLE = 4
PROBE_PRECISION = 0.01  # of a strength
PROBE_PORTIONS = (0.005, 0.1)
PROBE_ZONES = 64
PLACE_IMPORTANCE = 0.35  # of all links to place, against all pairs
LEAST_SIGNAL = 6  # a link is dropped if its records out of place are fewer than this many σ
ZONE_FACTOR = 5.5
PAIR_WAVES = 0.27
PAIR_FACTOR = 1.6
PLACE_WAVES = 0.85
BALANCING_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Link:
    """`first` is None for place. Strength is the L1 distance from independence, from 0 to 2."""

    first: Levels | None
    second: Levels
    strength: float
    is_required: bool = False


@dataclass(frozen=True)
class PlaceTable:
    zones: Zones
    view: View
    noisy: NoisyTable
    strength: float


@dataclass(frozen=True)
class PairTable:
    views: tuple[View, View]
    noisy_sums: Floats
    sigma: float
    strength: float


@dataclass(frozen=True)
class LinkTables:
    places: dict[Levels, PlaceTable]
    pairs: dict[tuple[Levels, Levels], PairTable]  # each both ways round


def measure_links(
    surveyor: Surveyor,
    variables: Sequence[Levels],
    places: Places,
    size: int,
    required: Collection[tuple[Levels, Levels]],
) -> LinkTables:
    """Spends all that is left of the charge."""
    tables = LinkTables({}, {})
    if not variables:
        return tables
    links = _shortlist(_probe(surveyor, variables, places, size, required), len(variables))
    precision = size / surveyor.sigma
    portions = _share_out(links, precision * math.sqrt(surveyor.portion_left), len(variables))
    queries, all_sides = [], []
    for link, part in portions.items():
        portion = part * surveyor.portion_left
        count, waves = _resolution(link, precision * math.sqrt(portion))
        sides = (places.zones(count) if link.first is None else link.first.view(waves), link.second.view(waves))
        table = (places.sites if link.first is None else link.first.axis, link.second.axis)
        queries.append(Query(table, (sides[0].contrast, sides[1].contrast), portion))
        all_sides.append(sides)
    for link, (side, view), noisy in zip(portions, all_sides, surveyor.measure("links", queries), strict=True):
        if isinstance(side, Zones):
            tables.places[link.second] = PlaceTable(side, view, noisy, link.strength)
        elif link.first:
            sums, sigma = noisy.noisy_sums, noisy.sigma
            tables.pairs[link.first, link.second] = PairTable((side, view), sums, sigma, link.strength)
            tables.pairs[link.second, link.first] = PairTable((view, side), sums.T, sigma, link.strength)
    return tables


def _probe(
    surveyor: Surveyor,
    variables: Sequence[Levels],
    places: Places,
    size: int,
    required: Collection[tuple[Levels, Levels]],
) -> list[Link]:
    """One noisy number for each link costs far less than its table."""
    # In a very wide table, columns that stand close together in the contract are the ones to be tried.
    by_gap = sorted(itertools.combinations(range(len(variables)), 2), key=lambda pair: pair[1] - pair[0])
    pairs = [(variables[first], variables[second]) for first, second in by_gap[:MOST_CANDIDATE_PAIRS]]
    is_required = {frozenset(pair) for pair in required}
    pairs = list({frozenset(pair): pair for pair in [*required, *pairs]}.values())
    candidates: list[tuple[Levels | None, Levels]] = [*((None, each) for each in variables), *pairs]
    runs = places.runs(min(PROBE_ZONES, size // 100 + 2))
    comparisons, baselines = [], []
    for first, second in candidates:
        groups = (runs if first is None else first.coarse_groups, second.coarse_groups)
        row_shares = np.bincount(groups[0], places.masses / size if first is None else first.shares)
        column_shares = np.bincount(groups[1], second.shares)
        expected = size * np.outer(row_shares, column_shares)
        table = (places.sites if first is None else first.axis, second.axis)
        comparisons.append(Comparison(table, groups, np.rint(expected).astype(np.int64)))
        # Independent variables are some way off too: by chance, and by the noise in their margins.
        variances = expected + (size * second.margin.sigma * row_shares[:, None]) ** 2
        variances += (size * first.margin.sigma * column_shares) ** 2 if first else expected * column_shares
        baselines.append(np.minimum(np.sqrt(2 / np.pi * variances), 2 * expected).sum() / size)
    portion = float(np.clip(len(candidates) * (surveyor.sigma / size / PROBE_PRECISION) ** 2, *PROBE_PORTIONS))
    distances = surveyor.compare("link strengths", comparisons, portion).clip(0, 2 * size) / size
    chance = np.array(baselines)
    strengths = np.sqrt(np.maximum(distances**2 - chance**2, (chance / 4) ** 2))
    return [
        Link(first, second, float(strength), frozenset((first, second)) in is_required)
        for (first, second), strength in zip(candidates, strengths, strict=True)
    ]


def _shortlist(links: Sequence[Link], variable_count: int) -> list[Link]:
    """Every link to place, a spanning tree of the strongest pairs, and the next strongest up to a limit."""
    pairs = sorted((link for link in links if link.first), key=lambda link: (not link.is_required, -link.strength))
    joined: dict[Levels | None, set[Levels | None]] = {link.second: {link.second} for link in links}
    chosen, spare = [link for link in links if link.first is None], (PAIRS_PER_VARIABLE - 1) * variable_count
    for link in pairs:
        if link.first not in joined[link.second]:
            members = joined[link.first] | joined[link.second]
            joined.update(dict.fromkeys(members, members))
        elif spare > 0 or link.is_required:
            spare -= 1
        else:
            continue
        chosen.append(link)
    return chosen


def _share_out(links: Sequence[Link], precision: float, variable_count: int) -> dict[Link, float]:
    """A table's error is about its σ times its cells, and the sum of errors is least when portions go as cells^(2/3).

    Cells depend on the portion in turn. `precision` is the rows over the σ of a table that took everything.
    """
    pair_count = max(1, min(variable_count * (variable_count - 1) // 2, PAIRS_PER_VARIABLE * variable_count))
    parts = dict.fromkeys(links, 1 / len(links))
    for _ in range(BALANCING_ROUNDS):
        claims = {
            link: (
                _cells(link, precision * math.sqrt(part))
                / (pair_count if link.first else variable_count / PLACE_IMPORTANCE)
            )
            ** (2 / 3)
            for link, part in parts.items()
        }
        total = sum(claims.values())
        signals = {link: link.strength * precision * math.sqrt(claim / total) for link, claim in claims.items()}
        faint = sorted(
            (link for link in claims if signals[link] < LEAST_SIGNAL and not link.is_required), key=signals.__getitem__
        )
        for link in faint[: min(len(faint) // 2 + 1, len(claims) - 1)]:
            total -= claims.pop(link)
        parts = {link: claim / total for link, claim in claims.items()}
    return parts


def _resolution(link: Link, precision: float) -> tuple[float, int]:
    """How many zones, and how many waves of an ordered variable, stand out of the noise."""
    signal = max(link.strength * precision, 1)
    if link.first:
        return 0, int(np.clip(round(PAIR_FACTOR * signal**PAIR_WAVES), 2, 15))
    return min(ZONE_FACTOR * math.sqrt(signal), signal / 2) + 2, int(np.clip(round(PLACE_WAVES * signal**0.25), 2, 8))


def _cells(link: Link, precision: float) -> float:
    zones, waves = _resolution(link, precision)
    rows = zones if link.first is None else _breadth(link.first, waves)
    # Where one variable all but decides the other, most cells are empty, and their noise is removed.
    cells = rows * _breadth(link.second, waves)
    return min(max(cells * (1 - link.strength / 2) ** 2, rows), link.strength * precision / 2 + 1)


def _breadth(levels: Levels, waves: int) -> float:
    if levels.variable.is_ordered:
        return min(waves, len(levels) - 1)
    shares: Floats = levels.shares
    return max(float(np.sqrt(shares).sum() ** 2) - 1, 0.5)
