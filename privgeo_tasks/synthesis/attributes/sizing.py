"""How much of the budget each link gets, and how finely that lets it be measured."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.levels import Projection
from privgeo_tasks.synthesis.attributes.links import Link
from privgeo_tasks.synthesis.attributes.places import Places, Zones


@dataclass(frozen=True)
class PlannedLink:
    """A link that is about to be measured, with its resolution and its portion of the charge."""

    link: Link
    zones: Zones | None
    projections: tuple[Projection, ...]
    portion: float


@dataclass(frozen=True)
class Sizing:
    """Sizes the links of a release of `size` rows. `sigma` is the noise of a table that took the whole charge."""

    places: Places
    size: int
    sigma: float

    def allocate(self, links: Sequence[Link], budget: float) -> dict[Link, float]:
        """Share a portion of the charge among the links, and drop those that would be too faint.

        A table's error is about its σ times its cells, and the sum of errors is least when portions go as
        cells^(2/3). Cells depend on the portion in turn, hence the rounds.
        """
        weights, portions = _weights(links, self.places), dict.fromkeys(links, budget / max(len(links), 1))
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
            # A count that noise has raised must not cost the group its budget.
            least = min(levels.minority - 2 * levels.marginal.sigma for levels in link.members)
            share = max(least, 0) / tuning.SMALL_GROUP_SIGMAS
        else:
            return 0
        return min((self.sigma / self.size / (share + 1e-9)) ** 2, tuning.HIGHEST_FLOOR)

    def _least_signal(self, link: Link, portion: float) -> float:
        """The signal under which a link's table would hold little but noise."""
        cosines = self._resolution(link, portion)[1]
        sums = math.prod(levels.degrees_of_freedom(cosines) for levels in link.members)
        return max(tuning.LEAST_SIGNAL, tuning.SIGNAL_PER_SUM[len(link.members)] * sums)

    def resolve(self, link: Link, portion: float) -> PlannedLink:
        zones, cosines = self._resolution(link, portion)
        # A threshold, such as an age, is found only by fast cosines, and only a strong link can have one.
        for_short = round(cosines * (1 + tuning.THRESHOLD_COSINES * link.strength * (len(link.members) == 2)))
        projections = tuple(levels.projection(for_short if levels.is_short else cosines) for levels in link.members)
        return PlannedLink(link, self.places.zones(zones) if link.is_to_place else None, projections, portion)

    def _signal(self, link: Link, portion: float) -> float:
        """How far the link moves the counts, in L1, over the noise of a table that has this portion."""
        return link.strength * self.size * math.sqrt(portion) / self.sigma

    def _resolution(self, link: Link, portion: float) -> tuple[float, int]:
        """How many zones, and how many cosines of an ordered variable, stand out of the noise."""
        signal = max(self._signal(link, portion), 1)
        zones = min(tuning.ZONE_GROWTH[0] * signal ** tuning.ZONE_GROWTH[1], signal / 2) + 2
        if link.is_decided:  # a category should fill a zone, if the noise is to leave it standing
            zones = min(zones, tuning.DECIDED_ZONES * signal)
        factor, power, most = tuning.COSINES[len(link.members)]
        if len(link.members) == 2:  # a small group can fill only a few sums
            minority_sigmas = min(each.minority for each in link.members) * self.size * math.sqrt(portion) / self.sigma
            most = min(most, math.ceil(minority_sigmas / tuning.MINORITY_SIGMAS_PER_COSINE))
        # Even with no link, records stray from any smooth table. So many sums show that above the noise.
        room = tuning.CHANCE_SUMS * self.size * portion / self.sigma**2 / (zones if link.is_to_place else 1)
        for levels in link.members:
            if not levels.variable.is_ordered:
                room *= min(2 * levels.minority, 1) / (len(levels) - 1)
        by_chance = room ** (1 / max(sum(levels.variable.is_ordered for levels in link.members), 1))
        return zones, max(round(min(max(factor * signal**power, by_chance), most)), tuning.LEAST_COSINES)

    def _noisy_cells(self, link: Link, portion: float) -> float:
        """How many of a table's sums carry noise into the release."""
        is_of_categories = len(link.members) == 2 and not any(each.variable.is_ordered for each in link.members)
        cells = (self._varying_cells if is_of_categories else self._occupied_sums)(link, portion)
        return max(cells, tuning.LEAST_ASKED_CELLS) if link.is_asked_for else cells

    def _varying_cells(self, link: Link, portion: float) -> float:
        """How many cells of two categories vary by more than the noise. The others are shrunk, and their noise too."""
        first, second = link.members
        independent = self.size * np.outer(first.shares, second.shares)
        variances = (tuning.CELL_SPREAD * link.strength * independent) ** 2 + independent
        free_share = (1 - 1 / len(first)) * (1 - 1 / len(second))
        return float((variances / (variances + self.sigma**2 / portion)).sum() * free_share)

    def _occupied_sums(self, link: Link, portion: float) -> float:
        """How many of a smooth table's sums have records behind them, up to as many as its signal can fill."""
        zones, cosines = self._resolution(link, portion)
        sides = [levels.degrees_of_freedom(cosines) for levels in link.members]
        sides += [min(zones, self.places.sites.size)] * link.is_to_place
        # The stronger a link, the more of its cells are empty. Their noise is removed, most where neighbours agree.
        occupied = (1 - link.strength / 2) ** (2 if link.is_to_place else 1)
        per_cell = tuning.SIGNAL_PER_CELL[link.is_to_place and self.places.are_areas]
        return min(max(math.prod(sides) * occupied, sides[-1]), self._signal(link, portion) / per_cell + 1)


def _weights(links: Sequence[Link], places: Places) -> Mapping[Link, float]:
    """How much each link's error counts. Those to place count for a fixed part of the whole."""
    to_place = sum(link.is_to_place for link in links)
    by_members = {1: tuning.PLACE_IMPORTANCE[places.are_areas] * max(len(links) - to_place, 1) / max(to_place, 1), 2: 1}
    weights = {link: link.importance * by_members.get(len(link.members), tuning.TRIPLE_IMPORTANCE) for link in links}
    decided = {link.members[0] for link in links if link.is_decided}
    for link in links:
        if not decided.isdisjoint(link.members):
            weights[link] *= tuning.DECIDED_IMPORTANCE[len(link.members)]
    return weights
