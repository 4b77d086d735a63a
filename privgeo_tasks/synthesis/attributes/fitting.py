"""Fits the model to the noisy links, one variable at a time, on a sample of the released rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from scipy.sparse import csc_array

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common import parallel
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.synthesis.attributes import estimates, tuning
from privgeo_tasks.synthesis.attributes.given import KnownLinks
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.links import LinkTable, Members
from privgeo_tasks.synthesis.attributes.model import Conditional, Factor, combinations
from privgeo_tasks.synthesis.attributes.places import Places
from privgeo_tasks.synthesis.attributes.rounding import Weights

LEAST_WEIGHT, MOST_WEIGHT = 1e-12, 1e4
FORBIDDEN_WEIGHT = 1e-8

Tables = Mapping[Members, LinkTable]


class Fitter:
    """Fits a conditional distribution for each variable. The `first` tables fix the order and the links to place."""

    def __init__(
        self,
        variables: Sequence[Levels],
        given: Sequence[Levels],
        first: Tables,
        known: KnownLinks,
        places: Places,
        sample: Records,
        target: str | None = None,
    ) -> None:
        self._known, self._places, self._sites = known, places, places.sites.cells(sample)
        self._given = {levels: levels.axis.cells(sample) for levels in given}
        order = _drawing_order(variables, first, target)
        by_site = parallel.each(
            partial(estimates.shares_by_site, places), [(each, first.get((each,))) for each in order]
        )
        self._site_shares = dict(zip(order, by_site, strict=True))

    def fit(self, tables: Tables, rng: np.random.Generator) -> tuple[list[Conditional], dict[Levels, Cells]]:
        """Return the conditionals, in the order in which they are drawn, and the levels that the sample drew."""
        drawn, conditionals = dict(self._given), []
        for levels in self._site_shares:
            conditionals.append(self._fit_one(levels, tables, drawn))
            drawn[levels] = conditionals[-1].draw(self._sites, drawn, rng, is_whole=False)
        return conditionals, drawn

    def _fit_one(self, levels: Levels, tables: Tables, drawn: Mapping[Levels, Cells]) -> Conditional:
        """Fit one variable's conditional by iterative proportional fitting.

        Each link is denoised toward what the model makes of it without that link: the strongest pair first, and
        triples once the pairs have settled.
        """
        rows = _SampleOdds(self._site_shares[levels], tables.get((levels,)), self._places, self._sites, drawn)
        totals = levels.shares * self._places.masses.sum()
        for parents, allowed in _completed_by(levels, self._known.allowed, drawn, is_whole=True):
            rows.add(parents, np.maximum(allowed, FORBIDDEN_WEIGHT), None)
        for parents, counts in _completed_by(levels, self._known.counts, drawn, is_whole=False):
            rows.add(parents, _ratio(counts, rows.table(parents)), counts)

        links = sorted(tables.values(), key=lambda table: -table.link.strength)
        for count in (1, 2):
            for table in links:
                parents = tuple(each for each in table.link.members if each is not levels)
                if len(parents) == count == len(table.link.members) - 1 and drawn.keys() >= set(parents):
                    guess = rows.table(parents)
                    if count == 1:
                        counts = estimates.pair_counts(table, levels, guess, totals)
                        totals = counts.sum(axis=0) + LEAST_WEIGHT  # empty cells may have moved them
                    else:
                        counts = estimates.triple_counts(table, levels, guess)
                    rows.add(parents, _ratio(counts, guess), counts if count == 1 else None)
            if any(len(factor.parents) >= count for factor in rows.factors):
                rows.settle(totals, tuning.SCALING_ROUNDS // count)
        if self._places.are_areas and rows.factors and (to_place := tables.get((levels,))):
            # An area with many children has few earners. So estimate its shares again, given what the parents imply.
            shares = estimates.shares_by_site(self._places, (levels, to_place), rows.counts_without_place())
            rows.aim_at(shares * self._places.masses[:, None])
            rows.settle(totals, tuning.SCALING_ROUNDS)
        # The table with the two strongest parents is not measured, but it need not stray by chance.
        both = tuple(factor.parents[0] for factor in rows.factors if len(factor.parents) == 1)[:2]
        if len(both) == 2 and math.prod(map(len, (*both, levels))) * tuning.BALANCED_ROWS <= len(self._sites):
            rows.add(both, np.ones_like(expected := rows.table(both)), expected)
        return Conditional(
            levels, totals, rows.site_weights, rows.factors, rows.site_counts() if self._places.are_areas else None
        )


def _completed_by(
    levels: Levels, tables: Mapping[Members, Floats], drawn: Mapping[Levels, Cells], is_whole: bool
) -> Iterator[tuple[Members, Floats]]:
    """Each table of `levels` and earlier variables, as their combinations × `levels`.

    Later variables are summed out, unless only a table that `is_whole` will do.
    """
    for members, table in tables.items():
        parents = tuple(each for each in members if each in drawn)
        if levels in members and parents and not (is_whole and len(parents) + 1 < len(members)):
            axes, shape = [*map(members.index, (*parents, levels))], (math.prod(map(len, parents)), len(levels))
            yield parents, np.moveaxis(table, axes, range(len(axes))).reshape(*shape, -1).sum(axis=2)


def _drawing_order(variables: Sequence[Levels], tables: Tables, target: str | None) -> list[Levels]:
    """Order the variables greedily, by their strongest link to place or to earlier ones.

    The target follows the others, so that one regression gives it. Only small minorities come later: as parents,
    their few rows would be lost among the rest.
    """
    turns = dict.fromkeys(variables, 0)
    if target:
        turns |= {each: 2 for each in variables if each.minority < tuning.SMALL_MINORITY}
        turns |= {each: 1 for each in variables if each.variable.column == target}
    order: list[Levels] = []
    ties = dict.fromkeys(variables, 0.0)
    while ties:
        for members, table in tables.items():
            if len(waiting := [each for each in members if each in ties]) == 1:
                ties[waiting[0]] = max(ties[waiting[0]], table.link.strength)
        order.append(min(ties, key=lambda each: (turns[each], -ties[each])))
        del ties[order[-1]]
    return order


class _SampleOdds:
    """Each sampled row's odds for each level of one variable, and the weights that give them."""

    def __init__(
        self,
        site_shares: Floats,
        to_place: LinkTable | None,
        places: Places,
        sites: Cells,
        drawn: Mapping[Levels, Cells],
    ) -> None:
        self.site_weights = np.maximum(site_shares, LEAST_WEIGHT).astype(np.float32)
        self.factors: list[Factor] = []
        self._site_counts, self._zones = site_shares * places.masses[:, None], to_place and to_place.zones
        self._sites, self._drawn = sites, drawn
        self._odds, self._row_weight = self.site_weights.take(sites, axis=0), places.masses.sum() / len(sites)
        self._ones, self._starts = np.ones(site_shares.shape[1], np.float32), np.arange(len(sites) + 1, dtype=np.int32)

    def table(self, parents: Members) -> Floats:
        """The expected counts in the whole release, by the parents' combination and by level."""
        return self._table(combinations(parents, self._drawn), math.prod(map(len, parents)))

    def site_counts(self) -> Floats:
        """The expected counts in the whole release, by site and by level."""
        return self._table(self._sites, len(self._site_counts))

    def counts_without_place(self) -> Floats:
        """Give every site the same weights, and return the counts by site that the factors alone then imply."""
        common = self._site_counts.sum(axis=1) @ self.site_weights / self._site_counts.sum()
        self._scale(self.site_weights, self._sites, common / self.site_weights)
        return self.site_counts()

    def aim_at(self, site_counts: Floats) -> None:
        """Take new counts by site as those to be met."""
        self._site_counts = site_counts
        self._scale(self.site_weights, self._sites, _ratio(site_counts, self.site_counts()))

    def add(self, parents: Members, ratios: Floats, fitted_counts: Floats | None) -> None:
        self.factors.append(Factor(parents, np.ones(ratios.shape, np.float32), fitted_counts))
        self._scale(self.factors[-1].weights, combinations(parents, self._drawn), ratios)

    def settle(self, totals: Floats, rounds: int) -> None:
        """Scale the weights toward the counts by zone, and toward each factor's, the strongest last."""
        for _ in range(rounds):
            found = self.site_counts()
            if self._zones:
                memberships = self._zones.memberships
                ratios = _ratio(memberships.T @ self._site_counts, memberships.T @ found)
                ratios = np.exp(memberships @ np.log(ratios))
            else:
                ratios = np.tile(_ratio(totals, found.sum(axis=0)), (len(found), 1))
            self._scale(self.site_weights, self._sites, ratios)
            for factor in reversed(self.factors):
                if factor.fitted_counts is not None:
                    ratios = _ratio(factor.fitted_counts, self.table(factor.parents))
                    self._scale(factor.weights, combinations(factor.parents, self._drawn), ratios)

    def _table(self, groups: Cells, count: int) -> Floats:
        shares = csc_array((1 / (self._odds @ self._ones + 1e-30), groups, self._starts), shape=(count, len(groups)))
        table: Floats = (shares @ self._odds).astype(float) * self._row_weight
        return table

    def _scale(self, weights: Weights, groups: Cells, ratios: Floats) -> None:
        """Multiply some weights by these ratios, and each row's odds by those of its group.

        Weights are bounded, since tables that contradict each other would drive them apart without end.
        """
        scaled = (weights * ratios).clip(LEAST_WEIGHT, MOST_WEIGHT).astype(np.float32)
        self._odds *= (scaled / weights).take(groups, axis=0)
        weights[:] = scaled


def _ratio(wanted: Floats, found: Floats) -> Floats:
    """The step of proportional fitting, kept finite for empty cells."""
    return ((wanted + 1e-3) / (found + 1e-3)).clip(1e-3, 1e2)
