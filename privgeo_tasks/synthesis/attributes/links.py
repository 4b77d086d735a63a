"""Which links to measure, between two variables or between place and one, how finely, and for how much budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.tables import Oracle, Query
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.levels import Levels, Projection
from privgeo_tasks.synthesis.attributes.places import Places, Zones
from privgeo_tasks.synthesis.attributes.probing import Link

Rows = TypeVar("Rows", Zones, Projection)


@dataclass(frozen=True)
class LinkTable(Generic[Rows]):
    """The noisy sums of one link. Its rows are zones, or another variable."""

    rows: Rows
    columns: Projection
    noisy_sums: Floats
    sigma: float
    strength: float


@dataclass(frozen=True)
class LinkTables:
    """All the measured links."""

    places: dict[Levels, LinkTable[Zones]]
    pairs: dict[tuple[Levels, Levels], LinkTable[Projection]]  # each both ways round


def measure_links(oracle: Oracle, links: Sequence[Link], places: Places, size: int) -> LinkTables:
    """Measure the links that are worth their cost, with all that is left of the charge."""
    tables = LinkTables({}, {})
    if not links:
        return tables
    planned = oracle.choose("plan of links", _plan(links, places, size / oracle.sigma, oracle.portion_left))
    answers = oracle.measure("links", [query for *_, query in planned])
    for (link, rows, columns, _), noisy in zip(planned, answers, strict=True):
        sums, sigma = noisy.noisy_sums, noisy.sigma
        if isinstance(rows, Zones):
            tables.places[link.second] = LinkTable(rows, columns, sums, sigma, link.strength)
        elif link.first:
            tables.pairs[link.first, link.second] = LinkTable(rows, columns, sums, sigma, link.strength)
            tables.pairs[link.second, link.first] = LinkTable(columns, rows, sums.T, sigma, link.strength)
    return tables


def _plan(
    links: Sequence[Link], places: Places, precision: float, portion_left: float
) -> list[tuple[Link, Zones | Projection, Projection, Query]]:
    """The links to measure, each with the projections of its rows and columns, and its query."""
    planned = []
    for link, part in _allocate(_shortlist(links), precision * math.sqrt(portion_left)).items():
        portion = part * portion_left
        count, cosines = _resolution(link, precision * math.sqrt(portion))
        rows = places.zones(count) if link.first is None else link.first.projection(cosines)
        columns = link.second.projection(cosines)
        table = (places.sites if link.first is None else link.first.axis, link.second.axis)
        planned.append((link, rows, columns, Query(table, (rows.contrast, columns.contrast), portion)))
    return planned


def _shortlist(links: Sequence[Link]) -> list[Link]:
    """Every link to place, a spanning tree of the strongest pairs, and the next strongest up to a limit."""
    pairs = sorted((link for link in links if link.first), key=lambda link: (not link.is_required, -link.strength))
    # Plain sets, since scipy's DisjointSet would save one line and load all of scipy.cluster.
    joined = {end: {end} for link in pairs for end in (link.first, link.second)}
    chosen, spare = [link for link in links if link.first is None], (tuning.PAIRS_PER_VARIABLE - 1) * len(joined)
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


def _allocate(links: Sequence[Link], precision: float) -> dict[Link, float]:
    """Share the budget among the links, and drop those that would be too faint.

    A table's error is about its σ times its cells, and the sum of errors is least when portions go as cells^(2/3).
    Cells depend on the portion in turn, hence the rounds. `precision` is the rows over the σ of a table that took
    everything.
    """
    pairs = [link for link in links if link.first]
    importances = {link: (tuning.REQUIRED_IMPORTANCE if link.is_required else 1) / len(pairs) for link in pairs}
    importances |= {link: tuning.PLACE_IMPORTANCE / (len(links) - len(pairs)) for link in links if not link.first}
    parts = dict.fromkeys(links, 1 / len(links))
    for _ in range(tuning.BALANCING_ROUNDS):
        claims = {
            link: (importances[link] * _noisy_cells(link, precision * math.sqrt(part))) ** (2 / 3)
            for link, part in parts.items()
        }
        total = sum(claims.values())
        signals = {link: link.strength * precision * math.sqrt(claim / total) for link, claim in claims.items()}
        faint = [link for link in claims if signals[link] < tuning.LEAST_SIGNAL and not link.is_required]
        faint.sort(key=signals.__getitem__)
        for link in faint[: min(len(faint) // 2 + 1, len(claims) - 1)]:
            total -= claims.pop(link)
        parts = {link: claim / total for link, claim in claims.items()}
    return parts


def _resolution(link: Link, precision: float) -> tuple[float, int]:
    """How many zones, and how many cosines of an ordered variable, stand out of the noise."""
    signal = max(link.strength * precision, 1)
    zones = min(tuning.ZONE_GROWTH[0] * signal ** tuning.ZONE_GROWTH[1], signal / 2) + 2
    factor, power, most = tuning.PAIR_COSINES if link.first else tuning.PLACE_COSINES
    return zones, max(round(min(factor * signal**power, most)), tuning.LEAST_COSINES)


def _noisy_cells(link: Link, precision: float) -> float:
    """How many of a table's sums carry noise into the release."""
    zones, cosines = _resolution(link, precision)
    rows = _degrees_of_freedom(link.first, cosines) if link.first else zones
    # The stronger a link, the more of its cells are empty. Their noise is removed, above all where neighbours agree.
    occupied = (1 - link.strength / 2) ** (1 if link.first else 2)
    cells = max(rows * _degrees_of_freedom(link.second, cosines) * occupied, rows)
    return min(cells, link.strength * precision / 2 + 1)


def _degrees_of_freedom(levels: Levels, cosines: int) -> float:
    """About how many independent sums a variable brings to a table. Rare categories count for less."""
    if levels.variable.is_ordered:
        return min(cosines, len(levels) - 1)
    return max(float(np.sqrt(levels.shares).sum() ** 2) - 1, 0.5)
