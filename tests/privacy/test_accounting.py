import math
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from privgeo_tasks.contract import parse_contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import admission
from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.plan import make_plan
from tests.support import town


def gaussian(rho):
    return Charge("gaussian", "score", "gaussian", rho)


def laplace(epsilon):
    return Charge("laplace", "perturb", "laplace", epsilon)


def test_ten_gaussian_steps_match_googles_accountant(monkeypatch):
    """dp-accounting 0.7.0 gives this for σ=5, ten steps and δ=1e-6, at these orders."""
    monkeypatch.setattr(accounting, "ORDERS", (2, 4, 8, 16, 32, 64))

    epsilon = accounting.composed_epsilon([gaussian(1 / 50)] * 10, 1e-6 / 0.9)

    assert epsilon == pytest.approx(3.1430498954161115, rel=1e-11)


@pytest.mark.parametrize("order", [1.0625, 2, 23, 1025, 16385])
@pytest.mark.parametrize("epsilon", [1e-4, 0.03, 0.45, 8.0])
def test_a_pure_step_costs_the_renyi_divergence_of_shifted_discrete_laplace(epsilon, order):
    with mpmath.workdps(60):
        ratio = mpmath.exp(-mpmath.mpf(epsilon))
        at_or_below_zero, above_zero = 1 / (1 + ratio), ratio / (1 + ratio)
        moment = at_or_below_zero * ratio ** (1 - order) + above_zero * ratio ** (order - 1)
        exact = mpmath.log(moment) / (order - 1)

        assert exact <= laplace(epsilon).cost(order) <= exact * (1 + 1e-11)


@pytest.mark.parametrize("epsilon", [0.1, 1, 4, 20])
def test_a_plans_true_delta_is_under_its_claim(epsilon):
    """The exact privacy profile: Gaussian steps in closed form, over every outcome of the pure steps."""
    plan = make_plan(parse_contract(town.declared({"privacy.epsilon": epsilon}), Path()))
    mu = math.sqrt(2 * sum(charge.amount for charge in plan if charge.mechanism == "gaussian"))
    losses, chances = np.zeros(1), np.ones(1)
    for step in (charge.amount for charge in plan if charge.mechanism == "laplace"):
        losses = np.concatenate([losses + step, losses - step])
        chances = np.concatenate([chances * math.exp(step), chances]) / (1 + math.exp(step))
    rest = epsilon - losses
    delta = chances @ (stats.norm.cdf(mu / 2 - rest / mu) - np.exp(rest + stats.norm.logcdf(-mu / 2 - rest / mu)))

    assert 1e-8 < delta < 1e-6


@given(
    epsilon=st.floats(0.01, 100),
    delta=st.sampled_from([1e-20, 1e-9, 1e-6, 1e-2]),
    geometry=st.sampled_from([None, {"method": "public"}, {"method": "displace", "radius_m": 5}]),
    columns=st.sampled_from([{}, {"columns.kind.values": None}, {"columns.size": None, "columns.price": None}]),
)
def test_a_plan_exactly_fills_a_cap_of_its_own_size(epsilon, delta, geometry, columns):
    spend = {"epsilon": epsilon, "delta": delta}
    changes = {"privacy": {**spend, "unit": "record", "budget": spend}, **columns}
    contract = parse_contract(town.declared(changes | ({"geometry": geometry} if geometry else {})), Path())
    plan = make_plan(contract)
    account = admission.new_account(contract, plan)

    assert all(charge.amount > 0 for charge in plan)
    assert epsilon * (1 - 1e-5) < accounting.composed_epsilon(plan, delta) <= epsilon
    assert 1 - 1e-6 < account.quote(admission.spend_of(contract, plan)).requested <= 1


def test_additive_delta_past_its_share_voids_the_guarantee():
    assert accounting.composed_epsilon([Charge("domain", "synthesize", "laplace", 0.1, 2e-7)], 1e-6) == math.inf


def test_a_budget_that_leaves_nothing_for_the_gaussian_steps_is_refused():
    contract = parse_contract(town.declared({"privacy.epsilon": 0.01, "privacy.delta": 1e-20, "columns": None}), Path())

    with pytest.raises(InputError, match="leaves nothing"):
        make_plan(contract)
