"""Given links without noise, the fitted model draws the tables that were measured."""

import numpy as np
import pytest

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.contract import Column
from privgeo_tasks.measurements.fine_bins import finest_bins
from privgeo_tasks.synthesis.attributes.fitting import Fitter
from privgeo_tasks.synthesis.attributes.given import KnownLinks
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.links import Link, LinkTable
from privgeo_tasks.synthesis.attributes.marginals import Marginal
from privgeo_tasks.synthesis.attributes.model import Model
from privgeo_tasks.synthesis.attributes.places import Places
from tests.synthesis.attributes.learning import SIDE_M, category, positions

ROWS = 4000
SAMPLE = Records(*positions(ROWS), {})
PLACES = Places.of(SAMPLE, ROWS)
COLUMN = Column(**category(3))
SHARES = np.array([0.5, 0.3, 0.2])


def levels_of(name, shares=SHARES):
    (variable,) = type_of(COLUMN).variables(name)
    return Levels.of(Marginal(finest_bins(variable), np.append(shares, 0), 0, 0, None), most_categories=32)


def exact_link(members, counts, strength, zones=None):
    projections = tuple(levels.projection(2) for levels in members)
    sums = (zones or projections[0]).contrast.unit_weights.T @ counts @ projections[-1].contrast.unit_weights
    return LinkTable(sums, 1.0, Link(members, strength, 1), zones, projections, 1.0)


def agreeing(agreement):
    """The shares of a pair that is equal with this probability, and otherwise independent."""
    return agreement * np.diag(SHARES) + (1 - agreement) * np.outer(SHARES, SHARES)


def pair_tables(agreements):
    return {pair: exact_link(pair, ROWS * agreeing(agreement), agreement) for pair, agreement in agreements.items()}


def fitted(variables, tables):
    fitter = Fitter(variables, [], tables, KnownLinks({}, {}), PLACES, SAMPLE)
    conditionals, _ = fitter.fit(tables, np.random.default_rng(0))
    return Model({levels.variable.column: COLUMN for levels in variables}, PLACES.sites, [], conditionals, ROWS)


def test_a_cycle_of_three_pairs_is_reproduced():
    a, b, c = map(levels_of, "abc")
    agreements = {(a, b): 0.6, (b, c): 0.5, (a, c): 0.15}  # a chain through b would give a and c 0.3
    drawn = fitted([a, b, c], pair_tables(agreements)).draw(SAMPLE, np.random.default_rng(1))
    for pair, agreement in agreements.items():
        first, second = (drawn[levels.variable.column].astype(int) for levels in pair)
        assert np.bincount(3 * first + second) / ROWS == pytest.approx(agreeing(agreement).ravel(), abs=0.005)


def test_each_variable_is_drawn_after_the_one_that_it_is_most_linked_to():
    a, b, c, d = map(levels_of, "abcd")
    model = fitted([a, b, c, d], pair_tables({(a, d): 0.8, (d, c): 0.6, (c, b): 0.4}))
    parents = [
        (each.levels, [parent for factor in each.factors for parent in factor.parents]) for each in model.conditionals
    ]
    assert parents == [(a, []), (d, [a]), (c, [d]), (b, [c])]


def test_a_trend_over_the_map_is_recovered():
    east = np.bincount(PLACES.sites.cells(SAMPLE), SAMPLE.x_m / SIDE_M) / PLACES.masses
    shares = np.column_stack([0.2 + 0.6 * east, 0.5 - 0.4 * east, 0.3 - 0.2 * east])
    counts = shares * PLACES.masses[:, None]
    levels = levels_of("a", counts.sum(axis=0) / ROWS)
    link = exact_link((levels,), counts, 0.3, PLACES.zones(32))
    (conditional,) = fitted([levels], {(levels,): link}).conditionals
    assert np.abs(conditional.site_weights - shares).mean() < 0.015  # ignoring place would give 0.1
