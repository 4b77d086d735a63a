"""The fitted model: variables are drawn one after another, each given its place and some of those before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.contract import Column
from privgeo_tasks.measurements.axes import Cells, Sites
from privgeo_tasks.measurements.records import Floats, Records
from privgeo_tasks.measurements.variables import Part, put_together
from privgeo_tasks.synthesis.attributes import rounding
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.rounding import Weights

CHUNK_CELLS = 1 << 17  # fits a processor's cache
POLISH_ROWS = 1 << 15
POLISH_ROUNDS = 3


@dataclass(frozen=True)
class Factor:
    parent: Levels
    weights: Weights  # the parent's levels × the variable's
    fitted_counts: Floats  # the same table, as the whole release should have it


@dataclass(frozen=True)
class Conditional:
    """A row's odds for each level are its site's weights times those of its parents' levels."""

    levels: Levels
    site_weights: Weights
    factors: Sequence[Factor]  # the strongest first
    follows_place: bool

    def draw(self, sites: Cells, drawn: Mapping[Levels, Cells], rng: np.random.Generator, is_whole: bool) -> Cells:
        """`is_whole` says that these are all the rows of the release, whose tables are then known."""
        parents = [drawn[factor.parent] for factor in self.factors]
        weights = [factor.weights for factor in self.factors]
        draws = rounding.even_draws(parents[0] if parents else np.zeros_like(sites), rng)
        levels = self._choose(slice(None), sites, parents, weights, draws)
        if is_whole and parents:
            # Redrawing with the same numbers moves only as many rows as the correction needs.
            stride = len(sites) // POLISH_ROWS + 1
            rows = np.flatnonzero(rng.random(len(sites)) * stride < 1)
            for _ in range(POLISH_ROUNDS):
                for index, factor in enumerate(self.factors):
                    weights[index] = weights[index] * _correction(factor, parents[index], levels, stride, len(parents))
                levels[rows] = self._choose(rows, sites, parents, weights, draws)
        return levels

    def _choose(
        self, rows: slice | Cells, sites: Cells, parents: Sequence[Cells], weights: Sequence[Weights], draws: Floats
    ) -> Cells:
        sites, parents, draws = sites[rows], [parent[rows] for parent in parents], draws[rows]
        levels, step = np.empty(len(sites), np.int32), CHUNK_CELLS // len(self.levels)
        for start in range(0, len(sites), step):
            chunk = slice(start, start + step)
            odds = self.site_weights.take(sites[chunk], axis=0)
            for parent, table in zip(parents, weights, strict=True):
                odds *= table.take(parent[chunk], axis=0)
            levels[chunk] = rounding.choose(odds, draws[chunk])
        return levels


def _correction(factor: Factor, parent: Cells, levels: Cells, stride: int, parent_count: int) -> Weights:
    wanted = factor.fitted_counts
    found = np.bincount(parent * wanted.shape[1] + levels, minlength=wanted.size).reshape(wanted.shape)
    wanted = wanted * (found.sum(axis=1) / (wanted.sum(axis=1) + 1e-9))[:, None]
    excess = (found - wanted) * stride / (wanted + 2 * stride)
    shared = (found - wanted).sum(axis=0) * stride / (wanted.sum(axis=0) + 2 * stride)
    # Every factor sees the same excess in the totals, and only one share of it is this factor's to remove.
    correction: Weights = np.exp((shared * (1 - 1 / parent_count) - excess).clip(-1, 1)).astype(np.float32)
    return correction


@dataclass(frozen=True)
class Model:
    columns: Mapping[str, Column]
    sites: Sites
    given: Sequence[Levels]  # read from the released geometry
    conditionals: Sequence[Conditional]
    size: int

    def draw(self, rows: Records, rng: np.random.Generator) -> dict[str, Floats]:
        sites, drawn = self.sites.cells(rows), {levels: levels.axis.cells(rows) for levels in self.given}
        parts: dict[str, dict[Part, Floats]] = {name: {} for name in self.columns}
        for conditional in self.conditionals:
            levels = conditional.levels
            drawn[levels] = conditional.draw(sites, drawn, rng, is_whole=len(rows) == self.size)
            parts[levels.variable.column][levels.variable.part] = levels.values(drawn[levels], rng)
        return {name: put_together(column, parts[name]) for name, column in self.columns.items()}
