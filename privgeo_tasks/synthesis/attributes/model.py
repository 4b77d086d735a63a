"""The fitted model: variables are drawn one after another, each given its place and some of those before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.columns.variables import Part
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column
from privgeo_tasks.measurements.axes import Axis, Cells
from privgeo_tasks.measurements.tables import flat_cells
from privgeo_tasks.synthesis.attributes import rounding
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.links import Link, Members
from privgeo_tasks.synthesis.attributes.rounding import Weights
from privgeo_tasks.synthesis.attributes.tails import Tails

CHUNK_CELLS = 1 << 17  # fits a processor's cache
POLISH_ROWS = 1 << 15


@dataclass(frozen=True)
class Factor:
    """What one earlier variable, or a few together, contribute to a conditional distribution."""

    parents: Members
    weights: Weights  # the combinations of the parents' levels × the variable's levels
    fitted_counts: Floats | None  # the same table, as the whole release should have it; a rule has none


def combinations(members: Members, drawn: Mapping[Levels, Cells]) -> Cells:
    """Each row's combination of the members' levels, as one number."""
    return flat_cells([drawn[levels] for levels in members], [*map(len, members)])


@dataclass(frozen=True)
class Conditional:
    """One variable's distribution, given place and earlier variables.

    A row's odds for each level are its site's weights times those of its parents' levels.
    """

    levels: Levels
    totals: Floats  # of each level, in the whole release
    site_weights: Weights
    factors: Sequence[Factor]  # the strongest first
    area_counts: Floats | None  # sites × levels, where each site is an area

    def draw(self, sites: Cells, drawn: Mapping[Levels, Cells], rng: np.random.Generator, is_whole: bool) -> Cells:
        """Draw each row's level. If the rows are the whole release (`is_whole`), match its fitted tables too."""
        parents, no_parent = (
            [combinations(factor.parents, drawn) for factor in self.factors],
            np.zeros(len(sites), np.int32),
        )
        draws = rounding.even_draws(parents[0] if parents else no_parent, rng)
        if self.area_counts is not None:
            draws = rounding.stratified(draws, sites, rng)
        levels, step = np.empty(len(sites), np.int32), CHUNK_CELLS // len(self.levels)
        for start in range(0, len(sites), step):
            chunk = slice(start, start + step)
            levels[chunk] = rounding.choose(self._odds(chunk, sites, parents), draws[chunk])
        if is_whole:
            fitted = zip(parents, (factor.fitted_counts for factor in self.factors), strict=True)
            tables = [(parent, counts) for parent, counts in fitted if counts is not None]
            if self.area_counts is not None:
                tables.insert(0, (sites, self.area_counts))
            rows = np.flatnonzero(rng.random(len(sites)) * len(sites) < POLISH_ROWS)
            odds = self._odds(rows, sites, parents)
            rounding.polish(levels, rows, odds, draws[rows], [*tables[::-1], (no_parent, self.totals[None])])
        return levels

    def _odds(self, rows: slice | Cells, sites: Cells, parents: Sequence[Cells]) -> Weights:
        odds = self.site_weights.take(sites[rows], axis=0)
        for parent, factor in zip(parents, self.factors, strict=True):
            odds *= factor.weights.take(parent[rows], axis=0)
        return odds


@dataclass(frozen=True)
class Model:
    """A Bayesian network over the variables, with place as a parent."""

    columns: Mapping[str, Column]
    sites: Axis
    given: Sequence[Levels]  # read from the released rows
    conditionals: Sequence[Conditional]
    size: int
    measured: Sequence[Members] = ()
    left_out: Sequence[Link] = ()  # probed, and then not measured

    def draw(self, rows: Records, rng: np.random.Generator) -> dict[str, Floats]:
        """Draw every column's values for the given geometry, in the units of `Records`."""
        sites, drawn = self.sites.cells(rows), {levels: levels.axis.cells(rows) for levels in self.given}
        parts: dict[str, dict[Part, Floats]] = {name: {} for name in self.columns}
        is_whole = len(rows) == self.size  # a release of many partitions is too large for chance to show
        for conditional in self.conditionals:
            drawn[conditional.levels] = conditional.draw(sites, drawn, rng, is_whole)
        tails = Tails(drawn)
        for levels in (conditional.levels for conditional in self.conditionals):
            draws = rounding.even_draws(drawn[levels], rng) if is_whole else rng.random(len(rows))
            tails.arrange(levels, draws, rng)
            parts[levels.variable.column][levels.variable.part] = levels.values(drawn[levels], draws)
        return {name: type_of(column).from_variables(parts[name]) for name, column in self.columns.items()}
