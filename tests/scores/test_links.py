"""The link score, on tables whose dependence is known. Its noise is that of a release at ε=1."""

from pathlib import Path

import numpy as np
import pytest

from privgeo_tasks.columns.records import Records
from privgeo_tasks.contract import parse_contract
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.scores.budget import LINKS, ScoreBudget
from privgeo_tasks.scores.joint.layouts import ScoreLayouts
from privgeo_tasks.scores.joint.links import Links
from privgeo_tasks.scores.results import Scores
from tests.support import town


def table(rows, columns, seed, between=0.0, on_place=0.0):
    """Each column has a correlation of `between` with the others, and of `on_place` with y."""
    rng = np.random.default_rng(seed)
    x_m, y_m, common = rng.normal(size=(3, rows))
    shared, own = np.sqrt(between) * common + on_place * y_m, np.sqrt(1 - between - on_place**2)
    return Records(x_m, y_m, {f"c{index}": shared + own * rng.normal(size=rows) for index in range(columns)})


def layouts_of(released, changes=None):
    columns = {key: {"type": "number", "bounds": [-9, 9]} for key in released.values}
    contract = parse_contract(town.declared({"columns": columns} | (changes or {})), Path())
    layouts = ScoreLayouts.of(contract, released, len(released), moran_sigma=30)
    return contract, ScoreLayouts(layouts.bins, [layout for layout in layouts.each if isinstance(layout, Links)])


def is_blocked(real, released, changes=None, seed=0):
    contract, layouts = layouts_of(released, changes)
    (links,), (theirs,), (ours,) = layouts.each, layouts.count(real), layouts.count(released)
    sigma = ScoreBudget(contract, make_plan(contract)[-1], len(released)).sigma(LINKS, links.sensitivity(ours))
    noisy = links.statistic(theirs, ours) + np.random.default_rng(seed).normal(0, sigma)
    return Scores(len(released), [], links.scores(noisy, sigma, ours, {})).has_lost_links


@pytest.mark.parametrize(
    ("rows", "columns", "real", "poor", "fair"),
    [
        (5000, 200, {"between": 0.33}, {"between": 0.04}, {"between": 0.2}),
        (1500, 18, {"on_place": 0.44}, {"on_place": 0.09}, {"on_place": 0.3}),
    ],
)
def test_it_blocks_when_most_is_gone_and_not_before(rows, columns, real, poor, fair):
    records = table(rows, columns, 0, **real)
    assert is_blocked(records, table(rows, columns, 1, **poor))
    assert not is_blocked(records, table(rows, columns, 1, **fair))


def test_one_strong_link_is_not_drowned_by_unrelated_columns():
    real = table(5000, 30, 0)
    real.values["c1"][:] = real.values["c0"]
    assert is_blocked(real, table(5000, 30, 1))


def test_it_sees_links_between_categories_and_links_of_nulls():
    def pair(seed, is_linked, value_of):
        records = table(5000, 2, seed)
        first, other = np.random.default_rng(seed).integers(4, size=(2, 5000)).astype(float)
        records.values.update(c0=first, c1=value_of(first if is_linked else other))
        return records

    changes = {"columns": {key: {"type": "category", "values": list("abcd"), "nullable": True} for key in ["c0", "c1"]}}
    for value_of in (lambda codes: 3 - codes, lambda codes: np.where(codes == 0, np.nan, 1)):
        assert is_blocked(pair(0, True, value_of), pair(1, False, value_of), changes)
        assert not is_blocked(pair(0, True, value_of), pair(1, True, value_of), changes)


@pytest.mark.parametrize("epsilon", [1, 100])
@pytest.mark.parametrize(("rows", "columns"), [(100, 1), (400, 20), (5000, 5)])
def test_records_with_no_dependence_are_not_blocked_for_it(rows, columns, epsilon):
    changes = {"privacy.epsilon": epsilon, "privacy.budget.epsilon": epsilon}
    for seed in range(30):
        released = table(rows, columns, 100 + seed, between=0.2 * (seed % 2))  # noise may invent links
        assert not is_blocked(table(rows, columns, seed), released, changes, seed)


def test_a_feature_that_changes_moves_it_by_up_to_two():
    released, real = table(500, 2, 0), table(500, 2, 1, between=0.9)
    _, layouts = layouts_of(released, {"geometry.method": "public"})
    (links,), (ours,), statistics = layouts.each, layouts.count(released), []
    for first, second in [(9, 9), (9, -9), (-9, 9), (np.nan, 9)]:
        real.values["c0"][0], real.values["c1"][0] = first, second
        statistics.append(links.statistic(*layouts.count(real), ours))
    assert np.ptp(statistics) == links.sensitivity(ours) == 2
