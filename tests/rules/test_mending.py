"""Any table is made to obey any rules that can be obeyed, with as little change as will do."""

import numpy as np
import pytest

from privgeo_tasks.contract import Column
from privgeo_tasks.errors import InputError
from privgeo_tasks.rules.equations import equations_of, settle
from privgeo_tasks.rules.mending import obey, refuse_if_unsatisfiable
from privgeo_tasks.rules.rulebook import Rulebook
from tests.synthesis.attributes.learning import correlation, ks

COLUMNS = {
    **{name: Column(type="integer", bounds=(0, 100_000)) for name in "abc"},
    "x": Column(type="number", bounds=(0, 10), step=0.1),
    "y": Column(type="number", bounds=(0, 10)),
    "year": Column(type="integer", bounds=(1900, 2000), special=(0,)),
    "kind": Column(type="category", values=tuple("pqr"), nullable=True),
    "other": Column(type="category", values=tuple("rs")),
}


def any_table(rows, rng):
    return {name: rng.uniform(*(each.bounds or (0, each.category_count - 1)), rows) for name, each in COLUMNS.items()}


@pytest.mark.parametrize("rows", [0, 1, 300])
@pytest.mark.parametrize(
    "rules",
    [
        ["a == b + c"],
        ["a + b + c == 100"],
        ["a + b == 1000", "a - b == 2"],
        ["a < b < c <= 2"],
        ["a == 3 * b + 1", "b == 2 * c", "c > 16000"],
        ["x + y == 0.3", "x > 0.2"],
        ["0.5 < y < 0.5001"],
        ["year < 1900"],
        ["kind is None or a == 77", "kind is not None", "kind == other"],
        ["kind != 'p' or a == b + c", "kind == 'p' or a < 10"],
    ],
    ids=" & ".join,
)
def test_every_row_comes_to_obey_the_rules_steps_and_bounds(rules, rows):
    book, rng = Rulebook.parse(rules, COLUMNS), np.random.default_rng(rows)
    refuse_if_unsatisfiable(book)
    table = obey(book, any_table(rows, rng), rng)
    assert not book.faults(table).any()
    assert all(float(f"{value:.1f}") == value for value in table["x"])
    for name in book.names:
        np.testing.assert_array_equal(book.writable(name, table[name]), table[name])
        assert COLUMNS[name].nullable or not np.isnan(table[name]).any()


@pytest.mark.parametrize(
    "rules",
    [["a > b", "b > a"], ["a < 0"], ["0.1 < x < 0.2"], ["2 * a == 2 * b + 1"], ["other is None"], ["0 < year < 1900"]],
    ids=" & ".join,
)
def test_rules_that_nothing_satisfies_are_refused_by_name(rules):
    with pytest.raises(InputError, match="no row was found") as refusal:
        refuse_if_unsatisfiable(Rulebook.parse([*rules, "y > 1"], COLUMNS))
    assert rules[0] in refusal.value.message
    assert "y > 1" not in refusal.value.message


def test_mending_keeps_each_columns_values_where_they_can_be_rearranged():
    rng = np.random.default_rng(0)
    drawn = {"a": rng.integers(0, 80, 3000) * 1.0, "kind": rng.choice([0, 1, np.nan], 3000)}
    book = Rulebook.parse(["a >= 15 or kind is None"], COLUMNS)
    table = obey(book, drawn, rng)
    assert book.faults(drawn).sum() > 300
    assert not book.faults(table).any()
    for name in drawn:
        np.testing.assert_array_equal(np.sort(table[name]), np.sort(drawn[name]))


def test_a_total_gets_its_own_distribution_from_parts_that_keep_theirs():
    rng = np.random.default_rng(0)
    b = np.rint(rng.lognormal(6, 0.5, 4000))
    c = np.rint(b * rng.uniform(0.5, 1.5, 4000))
    drawn = {"a": rng.permutation(b + c), "b": b, "c": rng.permutation(c)}
    book = Rulebook.parse(["a == b + c"], COLUMNS)
    table = settle(book, equations_of(book), drawn, {})
    np.testing.assert_array_equal(table["a"], table["b"] + table["c"])
    assert ks(b + c, table["a"]) < 0.02 < 0.05 < ks(b + c, drawn["b"] + drawn["c"])
    assert ks(b, table["b"]) == ks(c, table["c"]) == 0
    assert correlation(table["b"], table["c"]) > 0.8 * correlation(b, c)  # drawn, they had none
