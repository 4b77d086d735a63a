import pandas as pd
import pytest

from tests.audit.auditor import Run
from tests.audit.scenarios import EXTREME, FEW, GENEROUS, ONLY_NULLS, PEOPLE, Points
from tests.support import town, tracts

LAYER = tracts.layer(side=4)
CASES = tracts.cases(LAYER, rows=1500)
FLAGS = {f"flag{index}": {"type": "boolean"} for index in range(6)}
SCENARIOS = {
    "codes": {},
    "Laplace tables": PEOPLE | {"tables": [["tract"], ["tract", "sex"], ["age"]]},
    "Gaussian tables": PEOPLE | {"columns": FLAGS, "tables": [["tract", flag] for flag in FLAGS]},
}
EMPTY_TRACT = LAYER["GEOID"][0]
NEIGHBOURS = [
    {"tract": EMPTY_TRACT, "sex": "f", "age": 10**6},  # the only record in its area
    {"tract": EMPTY_TRACT, "sex": None, "age": -1},
    {"tract": "unknown", "sex": "m", "age": 0},
]


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_with_codes_a_neighbour_changes_nothing_but_the_noisy_answers(tmp_path, long, name):
    changes, flags = GENEROUS | SCENARIOS[name], dict.fromkeys(FLAGS, True)
    cases = CASES.assign(**{flag: CASES["age"] > index + 1 for index, flag in enumerate(FLAGS)})
    original = Run(tracts.write(tmp_path, changes, LAYER, cases))
    assert original.outcome == "promoted"
    for values in NEIGHBOURS if long else NEIGHBOURS[:1]:
        added = pd.DataFrame([values | flags | {"owner": -1}] * (5 if "privacy.unit" in changes else 1))
        Run(tracts.write(tmp_path, changes, LAYER, pd.concat([added, cases[::-1]])), original)


@pytest.mark.slow
def test_with_tables_of_points_a_neighbour_changes_nothing_but_the_noisy_answers(tmp_path, long):
    LAYER.set_geometry(LAYER.envelope)[:-1].to_parquet(tmp_path / "wards.parquet")
    tables = {"areas.ward": {"path": "wards.parquet", "field": "GEOID"}, "tables": [["ward", "kind"]]}
    scenario = Points(GENEROUS | PEOPLE | tables | {"columns": FEW})
    original = Run(town.write(tmp_path, scenario.changes, scenario.original()))
    assert original.outcome == "promoted"
    in_no_ward, where_four_meet = EXTREME, ONLY_NULLS
    for neighbour in (in_no_ward, where_four_meet) if long else (in_no_ward,):
        Run(town.write(tmp_path, scenario.changes, scenario.neighbour(neighbour)), original)
