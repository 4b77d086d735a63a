"""Which links to measure, between two variables or between place and one, how finely, and for how much budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.tables import NoisyTable, Oracle, Query
from privgeo_tasks.synthesis.attributes.levels import Levels, View
from privgeo_tasks.synthesis.attributes.places import Places, Zones
from privgeo_tasks.synthesis.attributes.probing import Link

PAIRS_PER_VARIABLE = 4
PLACE_IMPORTANCE = 0.25  # of all links to place, against all pairs
REQUIRED_IMPORTANCE = 8  # against another pair
LEAST_SIGNAL = 6  # a link is dropped if its records out of place are fewer than this many σ
# A link's signal is its records out of place, in σ. The detail that stands out of the noise grows as a power of it.
ZONES = (5.5, 0.5)  # factor and power
PLACE_WAVES = (0.85, 0.25)
PAIR_WAVES = (1.6, 0.27)
LEAST_WAVES, MOST_PLACE_WAVES, MOST_PAIR_WAVES = 2, 8, 15
BALANCING_ROUNDS = 6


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


def measure_links(oracle: Oracle, links: Sequence[Link], places: Places, size: int) -> LinkTables:
    """Spends all that is left of the charge."""
    tables = LinkTables({}, {})
    if not links:
        return tables
    planned = oracle.choose("plan of links", _plan(links, places, size / oracle.sigma, oracle.portion_left))
    answers = oracle.measure("links", [query for *_, query in planned])
    for (link, side, view, _), noisy in zip(planned, answers, strict=True):
        if isinstance(side, Zones):
            tables.places[link.second] = PlaceTable(side, view, noisy, link.strength)
        elif link.first:
            sums, sigma = noisy.noisy_sums, noisy.sigma
            tables.pairs[link.first, link.second] = PairTable((side, view), sums, sigma, link.strength)
            tables.pairs[link.second, link.first] = PairTable((view, side), sums.T, sigma, link.strength)
    return tables


def _plan(
    links: Sequence[Link], places: Places, precision: float, portion_left: float
) -> list[tuple[Link, Zones | View, View, Query]]:
    """The links to measure, each with how its two ends are seen, and its query."""
    planned = []
    for link, part in _share_out(_shortlist(links), precision * math.sqrt(portion_left)).items():
        portion = part * portion_left
        count, waves = _resolution(link, precision * math.sqrt(portion))
        side, view = places.zones(count) if link.first is None else link.first.view(waves), link.second.view(waves)
        table = (places.sites if link.first is None else link.first.axis, link.second.axis)
        planned.append((link, side, view, Query(table, (side.contrast, view.contrast), portion)))
    return planned


def _shortlist(links: Sequence[Link]) -> list[Link]:
    """Every link to place, a spanning tree of the strongest pairs, and the next strongest up to a limit."""
    pairs = sorted((link for link in links if link.first), key=lambda link: (not link.is_required, -link.strength))
    joined: dict[Levels | None, set[Levels | None]] = {
        end: {end} for link in pairs for end in (link.first, link.second)
    }
    chosen, spare = [link for link in links if link.first is None], (PAIRS_PER_VARIABLE - 1) * len(joined)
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


def _share_out(links: Sequence[Link], precision: float) -> dict[Link, float]:
    """A table's error is about its σ times its cells, and the sum of errors is least when portions go as cells^(2/3).

    Cells depend on the portion in turn. `precision` is the rows over the σ of a table that took everything.
    """
    pair_count = sum(link.first is not None for link in links)
    importances = {
        link: (REQUIRED_IMPORTANCE if link.is_required else 1) / pair_count
        if link.first
        else PLACE_IMPORTANCE / (len(links) - pair_count)
        for link in links
    }
    parts = dict.fromkeys(links, 1 / len(links))
    for _ in range(BALANCING_ROUNDS):
        claims = {
            link: (importances[link] * _cells(link, precision * math.sqrt(part))) ** (2 / 3)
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
    zones, place_waves, pair_waves = (factor * signal**power for factor, power in (ZONES, PLACE_WAVES, PAIR_WAVES))
    waves = min(pair_waves, MOST_PAIR_WAVES) if link.first else min(place_waves, MOST_PLACE_WAVES)
    return min(zones, signal / 2) + 2, max(round(waves), LEAST_WAVES)


def _cells(link: Link, precision: float) -> float:
    """How many of a table's sums carry noise into the release."""
    zones, waves = _resolution(link, precision)
    rows = _breadth(link.first, waves) if link.first else zones
    # The stronger a link, the more of its cells are empty. Their noise is removed, above all where neighbours agree.
    occupied = (1 - link.strength / 2) ** (1 if link.first else 2)
    cells = max(rows * _breadth(link.second, waves) * occupied, rows)
    return min(cells, link.strength * precision / 2 + 1)


def _breadth(levels: Levels, waves: int) -> float:
    if levels.variable.is_ordered:
        return min(waves, len(levels) - 1)
    shares: Floats = levels.shares
    return max(float(np.sqrt(shares).sum() ** 2) - 1, 0.5)
