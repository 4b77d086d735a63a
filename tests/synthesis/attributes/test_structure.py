"""Thresholds, empty cells, triples, small groups and territories are learnt, and what is known is not paid for."""

import numpy as np
import pytest

from privgeo_tasks.columns.records import Records
from privgeo_tasks.contract import Column
from privgeo_tasks.synthesis.attributes.known import CodedAreas, Constraint, Known, KnownTable
from privgeo_tasks.synthesis.attributes.summary import describe
from tests.synthesis.attributes.learning import (
    SIDE_M,
    MemoryCurator,
    category,
    contract_of,
    correlation,
    learn_from,
    number,
    positions,
    synthesize,
    variation,
)

ROWS = 12_000
X, Y = np.array(positions(ROWS)) / SIDE_M
FLAG, AGE = {"type": "boolean"}, {"type": "integer", "bounds": [0, 99]}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def odds_ratio(first, second):
    neither, only_second, only_first, both = np.bincount((2 * first + second).astype(int), minlength=4) + 0.5
    return neither * both / only_first / only_second


def with_odds(odds, rng):
    return rng.random(ROWS) < odds / (1 + odds)


def fillers(count, rng):
    """Columns that are strongly linked to each other, and so compete for the budget."""
    shared = rng.normal(size=ROWS)
    values = {f"c{index}": shared + rng.normal(size=ROWS) for index in range(count)}
    return dict.fromkeys(values, number(-20, 20)), values


def impossible_shares(ages, epsilon, keys, rng):
    """The shares of drawn rows whose marriage does not fit their age, and whose nulls do not go together."""
    age = rng.integers(ages, size=ROWS)
    married, job = (np.where(age < 15, np.nan, rng.integers(3, size=ROWS)) for _ in range(2))
    columns = {"age": AGE, "married": category(3, nullable=True), "job": category(3, nullable=True)}
    releases = [synthesize(columns, {"age": age, "married": married, "job": job}, epsilon, key=key) for key in keys]
    return (
        np.mean([(drawn["age"] < 15) != np.isnan(drawn["married"]) for drawn in releases]),
        np.mean([np.isnan(drawn["job"]) != np.isnan(drawn["married"]) for drawn in releases]),
    )


@pytest.mark.parametrize(("epsilon", "most"), [(1, 0.02), (10, 0.003)])
def test_children_are_not_married_and_nulls_go_together(epsilon, most, rng):
    assert max(impossible_shares(90, epsilon, [""], rng)) < most


@pytest.mark.parametrize(("epsilon", "most"), [(1, 0.02), (10, 0.002), (30, 0.0012)])
def test_impossible_rows_keep_falling_as_epsilon_rises(epsilon, most, rng):
    assert max(impossible_shares(100, epsilon, "abcd", rng)) < most


def test_a_triple_that_no_pair_shows_is_found_unasked_and_reported(rng):
    a, b = rng.random((2, ROWS)) < 0.5
    values = {"a": a * 1.0, "b": b * 1.0, "c": (a ^ b ^ (rng.random(ROWS) < 0.1)) * 1.0}
    released = Records(*positions(ROWS), {})
    curator = MemoryCurator(contract_of(dict.fromkeys(values, FLAG)), Records(*positions(ROWS), values))
    model = learn_from(curator, released)
    drawn = model.draw(released, rng)
    assert np.mean((drawn["a"] != drawn["b"]) == drawn["c"]) == pytest.approx(0.9, abs=0.03)
    assert describe(model, {}).linked_triples == [("a", "b", "c")]


def test_a_kept_triple_survives_among_stronger_links(rng):
    (columns, values), (a, b) = fillers(4, rng), rng.random((2, ROWS)) < 0.4
    values |= {"a": a, "b": b, "c": with_odds(0.3 * 3.0 ** (a & b), rng)}
    drawn = synthesize(columns | dict.fromkeys("abc", FLAG), values, keep=[["a", "b", "c"]])
    within = [odds_ratio(*(drawn[name][drawn["b"] == side] for name in "ac")) for side in (0, 1)]
    assert within == pytest.approx([1, 3], rel=0.3)


def test_the_target_keeps_its_link_to_the_hour_and_to_a_small_group(rng):
    (columns, values), seconds = fillers(4, rng), (18_300 + 300 * rng.random(ROWS)) * 86_400
    is_rare = rng.random(ROWS) < 0.015
    values |= {
        "at": seconds,
        "rare": is_rare,
        "y": rng.normal(size=ROWS) + 0.4 * (seconds % 86_400 < 21_600) + 2 * is_rare,
    }
    columns |= {"at": {"type": "datetime", "bounds": ["2020-01-01", "2021-01-01"]}, "rare": FLAG, "y": number(-9, 9)}
    drawn = synthesize(columns, values, target="y")
    at_night = drawn["at"] % 86_400 < 21_600
    assert drawn["y"][at_night].mean() - drawn["y"][~at_night].mean() == pytest.approx(0.4, abs=0.15)
    assert np.median(drawn["y"][drawn["rare"] == 1]) > 1.2


@pytest.mark.parametrize("seed", range(5))
def test_a_small_group_with_a_weak_link_is_drawn_toward_the_whole(seed):
    """At this ε the noise is several times the link."""
    rng = np.random.default_rng(seed)
    (columns, values), is_rare = fillers(3, rng), rng.random(ROWS) < 0.015
    values |= {"rare": is_rare, "y": with_odds(0.3 * 1.15**is_rare, rng)}
    drawn = synthesize(columns | {"rare": FLAG, "y": FLAG}, values, epsilon=0.5, key=seed, keep=[["rare", "y"]])
    assert 0.75 < odds_ratio(drawn["rare"], drawn["y"]) < 1.6


def test_a_rare_flag_keeps_its_rows_unasked(rng):
    (columns, values), is_rare = fillers(10, rng), rng.random(ROWS) < 0.015
    found = [
        synthesize(columns | {"rare": FLAG}, values | {"rare": is_rare}, key=key)["rare"].sum() for key in range(4)
    ]
    assert found == pytest.approx([is_rare.sum()] * 4, rel=0.4)


def test_long_tails_rise_together(rng):
    """The top level of each holds much of its variance."""
    shared = rng.normal(size=ROWS)
    values = {name: np.exp(5 + 0.7 * (shared + 0.2 * rng.normal(size=ROWS))) for name in ("rooms", "homes")}
    drawn = synthesize(dict.fromkeys(values, number(0, 5000)), values)
    assert correlation(*drawn.values()) == pytest.approx(correlation(*values.values()), abs=0.03)


def test_districts_keep_their_totals_where_the_released_points_stray(rng):
    is_kept = rng.random(ROWS) < 1 - 0.1 * X  # the east has lost some points
    records = Records(*positions(ROWS), {"district": X * 6 // 1})
    released = Records(records.x_m[is_kept], records.y_m[is_kept], {})
    model = learn_from(MemoryCurator(contract_of({"district": category(6)}, epsilon=8), records), released)
    assert variation(records.values["district"], model.draw(released, rng)["district"]) < 0.002


def test_many_small_districts_stay_where_they_are(rng):
    columns, values = fillers(6, rng)
    drawn = synthesize(columns | {"zip": category(49)}, values | {"zip": X * 7 // 1 * 7 + Y * 7 // 1})["zip"]
    assert np.mean(np.hypot(X * 7 - drawn // 7 - 0.5, Y * 7 - drawn % 7 - 0.5) > 2) < 0.03


def test_a_strong_pair_that_the_budget_cannot_reach_is_reported(rng):
    first = rng.integers(30, size=ROWS) * 1.0
    values = {f"k{index}": np.where(rng.random(ROWS) < 0.7, first, rng.integers(30, size=ROWS)) for index in range(14)}
    curator = MemoryCurator(contract_of(dict.fromkeys(values, category(30))), Records(*positions(ROWS), values))
    summary = describe(learn_from(curator, Records(*positions(ROWS), {})), {})
    left_out = {(first, second) for first, second, _ in summary.unmeasured_pairs}
    assert left_out
    assert left_out.isdisjoint(summary.linked_pairs)


def test_rows_agree_with_a_known_table_by_area(rng):
    area = X * 20 // 1
    kind = np.floor(rng.random(ROWS) ** (1 + area % 3) * 4)
    counts = np.bincount((area * 4 + kind).astype(int)).reshape(20, 4)
    table = KnownTable(("area", "kind"), (np.arange(20.0), np.arange(4.0)), counts * 1.0)
    centres_m = np.column_stack([np.arange(20) * 500.0, np.zeros(20)])
    known = Known({"area": Column(**category(20))}, CodedAreas("area", centres_m), [table])
    drawn = synthesize({"kind": category(4)}, {"area": area, "kind": kind}, epsilon=0.05, known=known)
    assert np.abs(np.bincount((area * 4 + drawn["kind"]).astype(int)) - counts.ravel()).max() <= 3


def test_a_rule_on_the_only_pair_is_respected(rng):
    low, high = np.sort(rng.integers(10, size=(2, ROWS)), axis=0)
    known = Known(constraints=[Constraint(("low", "high"), lambda values: values["low"] <= values["high"])])
    columns = {name: {"type": "integer", "bounds": [0, 9]} for name in ("low", "high")}
    drawn = synthesize(columns, {"low": low, "high": high}, epsilon=0.5, known=known)
    assert np.mean(drawn["low"] > drawn["high"]) < 0.001
