"""What a rule means, and how a faulty one is refused."""

import numpy as np
import pytest

from privgeo_tasks.contract import Column
from privgeo_tasks.errors import InputError
from privgeo_tasks.rules.rulebook import Rulebook
from tests.synthesis.attributes.learning import contract_of

DECLARED = {
    "age": {"type": "integer", "bounds": [0, 99], "nullable": True},
    "floor area": {"type": "number"},
    "part": {"type": "number"},
    "kind": {"type": "category", "values": ["house", "flat `b`", "3"], "nullable": True},
    "was": {"type": "category", "values": ["3", "house"]},
    "free": {"type": "category"},
    "let": {"type": "boolean"},
    "day": {"type": "date"},
    "seen": {"type": "datetime"},
}
COLUMNS = {name: Column(**keys) for name, keys in DECLARED.items()}
ROWS = {
    "age": [10, 20, np.nan],
    "floor area": [0.3, 0.4, 5],
    "part": [0.1, 0.1, 1],
    "kind": [0, 2, np.nan],
    "was": [1, 1, 0],
    "let": [0, 1, 1],
    "day": [0, 1, 40],
    "seen": [5, 5, 50 * 86400],
}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("age >= 15", "-++"),
        ("not age >= 15", "+-+"),
        ("age is not None and age >= 15", "-+-"),
        ("5 < age <= 10", "+-+"),
        ("not 5 < age <= 10", "-++"),
        ("age >= 15 or kind is None", "-++"),
        ("not (age < 15 and kind == 'house')", "-++"),
        ("kind in ['flat `b`', 3]", "-++"),
        ("kind not in ('house', None)", "-+-"),
        ("'house' != kind", "-++"),
        ("kind == was", "+-+"),
        ("`floor area` == part + 0.2", "+--"),
        ("`floor area` / 2 >= 2 * part", "-++"),
        ("-age > -15", "+-+"),
        ("let", "-++"),
        ("let == false or age in [20]", "+++"),
        ("day > '1970-01-01'", "-++"),
        ("day - '1970-01-01' <= 30", "++-"),
        ("seen >= day", "+-+"),
    ],
)
def test_a_rule_passes_the_rows_that_it_should(rule, expected):
    faults = Rulebook.parse([rule], COLUMNS).faults({name: np.array(each, float) for name, each in ROWS.items()})
    assert "".join("-" if count else "+" for count in faults) == expected


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("age = 3", "write == to compare"),
        ("floor area > 3", "backquotes"),
        ("", "syntax"),
        ("agee > 3", "'agee' is not listed"),
        ("kind == house", "put it in quotes"),
        ("kind == 'hut'", "not among the `values`"),
        ("kind > 'house'", "is a category"),
        ("kind == free", "list the `values` of both"),
        ("age", "not true or false"),
        ("age is 3", "compare other values with =="),
        ("age in 3", "a column and a list"),
        ("age > None", "not a number"),
        ("age == 'ten'", "not a number"),
        ("age * part > 1", "only by a number"),
        ("age / 0 > 1", "only by a number"),
        ("age > 9 ** 9 ** 9", "is not allowed"),
        ("age > 1e999", "keep numbers within"),
        ("len(age) > 1", "'len' is not listed"),
        ("age.real > 1", "is not allowed"),
        ("day > 2020", "write dates in quotes"),
        ("day > '31/1/2020'", "is not a date"),
        ("1 < 2", "depends on no column"),
        ("not " * 110 + "let", "nested over 100 deep"),
        ("(" * 900 + "let" + ")" * 900, "syntax"),
        ("let or " * 400 + "let", "over 2,000 characters"),
    ],
    ids=lambda text: text[:24],
)
def test_a_faulty_rule_is_quoted_with_its_fault(rule, fault):
    with pytest.raises(InputError) as refusal:
        contract_of(DECLARED, rules=[rule])
    assert f"rules: in “{rule[:50]}" in refusal.value.message
    assert fault in refusal.value.message


def test_a_rule_may_not_tie_an_independent_column_to_another():
    contract_of(DECLARED, rules=["age > 3"], independent=["age"])
    with pytest.raises(InputError, match="listed under `independent`"):
        contract_of(DECLARED, rules=["age > part"], independent=["age"])


@pytest.mark.parametrize(
    ("column", "fault"),
    [
        ({"type": "integer", "step": 0.5}, "whole numbers in `step`"),
        ({"type": "integer", "special": [0.5]}, "whole numbers in `special`"),
        ({"type": "number", "bounds": [1, 9], "step": 5}, "at least two"),
        ({"type": "date", "step": 7}, "remove `step`"),
    ],
)
def test_steps_and_special_values_must_suit_the_column(column, fault):
    with pytest.raises(InputError, match=fault):
        contract_of({"value": column})
