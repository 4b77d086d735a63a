"""The order in which the attribute model is measured and fitted."""

import itertools
from collections.abc import Mapping

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.measurements.tables import Oracle
from privgeo_tasks.synthesis.attributes.fitting import fit
from privgeo_tasks.synthesis.attributes.given import given_marginals
from privgeo_tasks.synthesis.attributes.known import Known
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.links import measure_links
from privgeo_tasks.synthesis.attributes.marginals import measure_marginals
from privgeo_tasks.synthesis.attributes.model import Model
from privgeo_tasks.synthesis.attributes.places import Places
from privgeo_tasks.synthesis.attributes.probing import probe

ALL_CATEGORY_LEVELS = 2048  # shared among the variables, which bounds the tables' memory
CATEGORY_LEVELS = (32, 256)


def learn(
    oracle: Oracle,
    contract: Contract,
    columns: Mapping[str, Column],
    sample: Records,
    size: int,
    rng: np.random.Generator,
    known: Known,
) -> Model:
    """Measure the marginals, probe and measure the links, and fit the model to them.

    `columns` all have a domain. `sample` holds the geometry and the given columns of some of the release's `size` rows.
    """
    variables = [variable for name, column in columns.items() for variable in type_of(column).variables(name)]
    most_categories = int(np.clip(ALL_CATEGORY_LEVELS // len(variables), *CATEGORY_LEVELS))
    drawn = [Levels.of(marginal, most_categories) for marginal in measure_marginals(oracle, variables, size)]
    given = [Levels.of(marginal, most_categories) for marginal in given_marginals(known, sample)]
    places = Places.of_areas(known.areas, sample, size) if known.areas else Places.of(sample, size)
    drawn, given, places = oracle.choose("levels and sites", (drawn, given, places))

    varied = [levels for levels in given + drawn if len(levels) > 1]
    placed = [levels for levels in varied if levels not in given and levels.variable.column not in contract.independent]
    pairs = {pair: is_kept for pair, is_kept in _pairs(contract, varied).items() if pair[1] not in given}
    links = probe(oracle, placed, pairs, places, size)
    tables = measure_links(oracle, links, places, size)
    return Model(columns, places.sites, given, fit(drawn, given, tables, places, sample, rng), size)


def _pairs(contract: Contract, variables: list[Levels]) -> dict[tuple[Levels, Levels], bool]:
    """The pairs that may be linked, nearest in the contract first, and whether each must be."""
    kept = {frozenset(pair) for group in contract.keep for pair in itertools.combinations(group, 2)}
    pairs = {}
    for distance in range(1, len(variables)):
        for first, second in zip(variables, variables[distance:], strict=False):
            names = frozenset((first.variable.column, second.variable.column))
            if len(names) == 1 or names.isdisjoint(contract.independent):
                pairs[first, second] = names in kept or contract.target in names
    return pairs
