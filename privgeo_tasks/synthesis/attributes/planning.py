"""Which links to measure, how finely, and for how much of the budget."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from privgeo_tasks.measurements.tables import Oracle, Query
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.levels import Projection
from privgeo_tasks.synthesis.attributes.links import Link, LinkTable, Members
from privgeo_tasks.synthesis.attributes.places import Places, Zones


@dataclass(frozen=True)
class PlannedLink:
    """A link that is about to be measured, with its resolution and its portion of the charge."""

    link: Link
    zones: Zones | None
    projections: tuple[Projection, ...]
    portion: float


class Planner:
    """Shares what is left of the charge among links, and keeps the tables that were measured."""

    def __init__(self, oracle: Oracle, places: Places, size: int) -> None:
        self._oracle, self._places, self._size = oracle, places, size
        self.tables: dict[Members, LinkTable] = {}

    def measure_first(self, links: Sequence[Link], waiting: Collection[Members], is_last: bool) -> None:
        """Measure the links to place in full. Unless this is the last round, only begin on the strongest pairs.

        The pairs that are `waiting` are left for the second round.
        """
        left = self._oracle.portion_left
        portions = self._allocate(_shortlist(links, tuning.PAIRS_PER_VARIABLE), left)
        planned = [self._resolve(link, portion) for link, portion in portions.items()]
        if not is_last:
            now = _shortlist(
                [link for link in portions if link.members not in waiting], tuning.FIRST_PAIRS_PER_VARIABLE
            )
            first = {link: portions[link] * (1 if link.is_to_place else tuning.FIRST_PART) for link in now}
            scale = min(1, (1 - tuning.LEAST_FOR_SECOND) * left / (sum(first.values()) + 1e-12))
            planned = [replace(each, portion=first[each.link] * scale) for each in planned if each.link in first]
        self._measure("links", planned)

    def measure_further(self, links: Sequence[Link]) -> None:
        """Spend all that is left on the links that the model gets most wrong, and on those already begun."""
        begun = {table.link: table for table in self.tables.values() if not table.link.is_to_place}
        chosen, variables = [], len({each for link in links for each in link.members})
        for count, per_variable in tuning.FURTHER_PER_VARIABLE.items():
            ranked = sorted((link for link in links if len(link.members) == count), key=_worth, reverse=True)
            chosen += [link for rank, link in enumerate(ranked) if rank < per_variable * variables or link.is_asked_for]
        left, spent = self._oracle.portion_left, sum(table.portion for table in begun.values())
        portions = self._allocate([*begun, *chosen], left + spent)
        owed = {link: portion - begun[link].portion if link in begun else portion for link, portion in portions.items()}
        owed = {link: portion for link, portion in owed.items() if portion > tuning.LEAST_TOP_UP * portions[link]}
        owed = owed or portions
        planned = []
        for link, portion in owed.items():
            portion *= left / sum(owed.values())
            first = begun.get(link)
            planned.append(
                PlannedLink(link, None, first.projections, portion) if first else self._resolve(link, portion)
            )
        self._measure("further links", planned)

    def _measure(self, name: str, planned: list[PlannedLink]) -> None:
        planned = self._oracle.choose(f"plan of {name}", planned)
        for each, noisy in zip(planned, self._oracle.measure(name, [*map(self._query, planned)]), strict=True):
            table = LinkTable(each.link, each.zones, each.projections, noisy.noisy_sums, noisy.sigma, each.portion)
            first = self.tables.get(each.link.members)
            self.tables[each.link.members] = first.averaged(table) if first else table

    def _query(self, planned: PlannedLink) -> Query:
        axes = [levels.axis for levels in planned.link.members]
        contrasts = [projection.contrast for projection in planned.projections]
        if planned.zones:
            return Query((self._places.sites, *axes), (planned.zones.contrast, *contrasts), planned.portion)
        return Query(tuple(axes), tuple(contrasts), planned.portion)

    def _allocate(self, links: Sequence[Link], budget: float) -> dict[Link, float]:
        """Share a portion of the charge among the links, and drop those that would be too faint.

        A table's error is about its σ times its cells, and the sum of errors is least when portions go as
        cells^(2/3). Cells depend on the portion in turn, hence the rounds.
        """
        weights, portions = _weights(links), dict.fromkeys(links, budget / max(len(links), 1))
        for _ in range(tuning.BALANCING_ROUNDS):
            claims = {
                link: (weights[link] * self._noisy_cells(link, each)) ** (2 / 3) for link, each in portions.items()
            }
            total = sum(claims.values())
            signals = {link: self._signal(link, budget * claim / total) for link, claim in claims.items()}
            signals = {link: signal / self._least_signal(link, portions[link]) for link, signal in signals.items()}
            faint = [link for link in claims if signals[link] < 1 and not (link.is_asked_for or link.is_decided)]
            faint.sort(key=signals.__getitem__)
            for link in faint[: min(len(faint) // 2 + 1, len(claims) - 1)]:
                total -= claims.pop(link)
            portions = {link: budget * claim / total for link, claim in claims.items()}
        floors = {link: self._floor(link) for link in portions}
        scale = min(1, tuning.MOST_FOR_FLOORS * budget / (sum(floors.values()) + 1e-12))
        portions = {link: max(portion, floors[link] * scale) for link, portion in portions.items()}
        return {link: portion * budget / sum(portions.values()) for link, portion in portions.items()}

    def _floor(self, link: Link) -> float:
        """The portion at which a link's small groups stand out, if they matter more than their few rows suggest."""
        if link.is_decided:
            share = float(np.median(link.members[0].shares)) / tuning.DECIDED_SIGMAS
        elif link.is_asked_for and len(link.members) == 2:
            share = min(1 - levels.shares.max() for levels in link.members) / tuning.SMALL_GROUP_SIGMAS
        else:
            return 0
        return min((self._oracle.sigma / self._size / (share + 1e-9)) ** 2, tuning.HIGHEST_FLOOR)

    def _least_signal(self, link: Link, portion: float) -> float:
        """The signal under which a link's table would hold little but noise."""
        cosines = self._resolution(link, portion)[1]
        sums = math.prod(levels.degrees_of_freedom(cosines) for levels in link.members)
        return max(tuning.LEAST_SIGNAL, tuning.SIGNAL_PER_SUM[len(link.members)] * sums)

    def _resolve(self, link: Link, portion: float) -> PlannedLink:
        zones, cosines = self._resolution(link, portion)
        # A threshold, such as an age, is found only by fast cosines, and only a strong link can have one.
        for_short = round(cosines * (1 + tuning.THRESHOLD_COSINES * link.strength * (len(link.members) == 2)))
        projections = tuple(levels.projection(for_short if levels.is_short else cosines) for levels in link.members)
        return PlannedLink(link, self._places.zones(zones) if link.is_to_place else None, projections, portion)

    def _signal(self, link: Link, portion: float) -> float:
        """How far the link moves the counts, in L1, over the noise of a table that has this portion."""
        return link.strength * self._size * math.sqrt(portion) / self._oracle.sigma

    def _resolution(self, link: Link, portion: float) -> tuple[float, int]:
        """How many zones, and how many cosines of an ordered variable, stand out of the noise."""
        signal = max(self._signal(link, portion), 1)
        zones = min(tuning.ZONE_GROWTH[0] * signal ** tuning.ZONE_GROWTH[1], signal / 2) + 2
        if link.is_decided:  # a category should fill a zone, if the noise is to leave it standing
            zones = min(zones, tuning.DECIDED_ZONES * signal)
        factor, power, most = tuning.COSINES[len(link.members)]
        # Even with no link, records stray from any smooth table. So many sums show that above the noise.
        room = tuning.CHANCE_SUMS * self._size * portion / self._oracle.sigma**2 / (zones if link.is_to_place else 1)
        for levels in link.members:
            if not levels.variable.is_ordered:
                room *= min(2 * (1 - levels.shares.max()), 1) / (len(levels) - 1)
        by_chance = room ** (1 / max(sum(levels.variable.is_ordered for levels in link.members), 1))
        return zones, max(round(min(max(factor * signal**power, by_chance), most)), tuning.LEAST_COSINES)

    def _noisy_cells(self, link: Link, portion: float) -> float:
        """How many of a table's sums carry noise into the release."""
        zones, cosines = self._resolution(link, portion)
        sides = [levels.degrees_of_freedom(cosines) for levels in link.members]
        sides += [min(zones, self._places.sites.size)] * link.is_to_place
        # The stronger a link, the more of its cells are empty. Their noise is removed, most where neighbours agree.
        occupied = (1 - link.strength / 2) ** (2 if link.is_to_place else 1)
        cells = min(max(math.prod(sides) * occupied, sides[-1]), self._signal(link, portion) / 2 + 1)
        return max(cells, tuning.LEAST_ASKED_CELLS) if link.is_asked_for else cells


def _worth(link: Link) -> float:
    """A link's strength, against the noise that its table would bring."""
    sums = math.prod(levels.degrees_of_freedom(tuning.LEAST_COSINES) for levels in link.members)
    return float(link.strength / sums**tuning.COST_POWER)


def _weights(links: Sequence[Link]) -> Mapping[Link, float]:
    """How much each link's error counts. Those to place count for a fixed part of the whole."""
    to_place = sum(link.is_to_place for link in links)
    by_members = {1: tuning.PLACE_IMPORTANCE * max(len(links) - to_place, 1) / max(to_place, 1), 2: 1}
    return {link: link.importance * by_members.get(len(link.members), tuning.TRIPLE_IMPORTANCE) for link in links}


def _shortlist(links: Sequence[Link], per_variable: float) -> list[Link]:
    """Every link to place or asked for, a spanning tree of the strongest pairs, and the next up to a limit."""
    pairs = sorted((link for link in links if not link.is_to_place), key=lambda link: -link.strength)
    # Plain sets, since scipy's DisjointSet would save one line and load all of scipy.cluster.
    joined = {end: {end} for link in pairs for end in link.members}
    chosen, spare = [link for link in links if link.is_to_place], (per_variable - 1) * len(joined)
    for link in pairs:
        first, second = link.members
        if first not in joined[second]:
            members = joined[first] | joined[second]
            joined.update(dict.fromkeys(members, members))
        elif spare > 0 or link.is_asked_for:
            spare -= 1
        else:
            continue
        chosen.append(link)
    return chosen
