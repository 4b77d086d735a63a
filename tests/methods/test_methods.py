"""Every method is described in full, and one that is not can release nothing."""

from importlib.util import find_spec
from typing import get_args

import pytest

from privgeo_tasks.contract import parse_contract
from privgeo_tasks.contract.model import Geometry
from privgeo_tasks.methods import METHODS, Method, method_of
from privgeo_tasks.privacy.plan import make_plan
from tests.support import town


@pytest.mark.parametrize("name", get_args(Geometry.model_fields["method"].annotation))
def test_each_method_of_the_contract_is_described_in_full(name, tmp_path):
    geometry = {"method": name} | ({"radius_m": 5} if METHODS[name].moves_vertices else {})
    method = method_of(parse_contract(town.declared({"geometry": geometry}), tmp_path))

    assert all(hasattr(method, fact) for fact in Method.__annotations__)
    assert all(find_spec(f"privgeo_tasks.pipeline.stages.{method.stages[stage]}") for stage in ("perturb", "repair"))
    assert method.contract.geometry.may_drop_records == (not method.keeps_features)
    assert method.neighbours.records_moved == (2 if method.keeps_features else 1)


def test_a_method_with_no_description_gets_no_plan(tmp_path):
    contract = parse_contract(town.declared(), tmp_path)

    with pytest.raises(KeyError):
        make_plan(contract.model_copy(update={"geometry": Geometry.model_construct(method="new")}))


def test_a_method_must_state_its_neighbours(tmp_path):
    class Careless(Method):
        location_shares = words = None

    with pytest.raises(TypeError, match="neighbours"):
        Careless(parse_contract(town.declared(), tmp_path))
