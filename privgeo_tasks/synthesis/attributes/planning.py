"""Which links each of the two rounds measures."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from privgeo_tasks.measurements.tables import Oracle, Query
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.links import Link, LinkTable, Members
from privgeo_tasks.synthesis.attributes.places import Places
from privgeo_tasks.synthesis.attributes.sizing import PlannedLink, Sizing


class Planner:
    """Shares what is left of the charge among links, and keeps the tables that were measured."""

    def __init__(self, oracle: Oracle, places: Places, size: int) -> None:
        self._oracle, self._places, self._sizing = oracle, places, Sizing(places, size, oracle.sigma)
        self.tables: dict[Members, LinkTable] = {}

    def measure_first(self, links: Sequence[Link], waiting: Collection[Members], is_last: bool) -> None:
        """Measure the links to place in full. Unless this is the last round, only begin on the strongest pairs.

        The pairs that are `waiting` are left for the second round.
        """
        left = self._oracle.portion_left
        portions = self._sizing.allocate(_shortlist(links, tuning.PAIRS_PER_VARIABLE), left)
        planned = [self._sizing.resolve(link, portion) for link, portion in portions.items()]
        if not is_last:
            ready = [link for link in portions if link.members not in waiting]
            now = _shortlist(ready, tuning.FIRST_PAIRS_PER_VARIABLE)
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
        portions = self._sizing.allocate([*begun, *chosen], left + spent)
        owed = {link: portion - begun[link].portion if link in begun else portion for link, portion in portions.items()}
        owed = {link: portion for link, portion in owed.items() if portion > tuning.LEAST_TOP_UP * portions[link]}
        owed = owed or portions
        planned, scale = [], left / sum(owed.values())
        for link, portion in owed.items():
            if link in begun:  # the same sums again, so that the answers can be averaged
                planned.append(PlannedLink(link, None, begun[link].projections, portion * scale))
            else:
                planned.append(self._sizing.resolve(link, portion * scale))
        self._measure("further links", planned)

    def _measure(self, name: str, planned: list[PlannedLink]) -> None:
        planned = self._oracle.choose(f"plan of {name}", planned)
        for each, noisy in zip(planned, self._oracle.measure(name, [*map(self._query, planned)]), strict=True):
            table = LinkTable(noisy.noisy_sums, noisy.sigma, each.link, each.zones, each.projections, each.portion)
            if first := self.tables.get(each.link.members):
                table = replace(first.averaged(table), portion=first.portion + table.portion)
            self.tables[each.link.members] = table

    def _query(self, planned: PlannedLink) -> Query:
        axes = [levels.axis for levels in planned.link.members]
        contrasts = [projection.contrast for projection in planned.projections]
        if planned.zones:
            return Query((self._places.sites, *axes), (planned.zones.contrast, *contrasts), planned.portion)
        return Query(tuple(axes), tuple(contrasts), planned.portion)


def _worth(link: Link) -> float:
    """A link's strength, against the noise that its table would bring."""
    sums = math.prod(levels.degrees_of_freedom(tuning.LEAST_COSINES) for levels in link.members)
    return float(link.strength / sums**tuning.COST_POWER)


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
