"""What fits a cap, and what a refusal says."""

import itertools
import math
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from privgeo_tasks.contract import parse_contract
from privgeo_tasks.errors import BudgetRefused
from privgeo_tasks.ledger import Booking, Ledger, admission
from privgeo_tasks.ledger.summary import summarise
from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import Charge, TrainingCharge
from privgeo_tasks.privacy.filters import Filter, Load, Spend
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.workspace.job import Job
from tests.support import town

FOUND = {"columns.kind.values": None}
POINTS = {"columns": None}  # mostly Laplace noise, which gains least from Rényi composition


def job_of(epsilon, delta, cap, changes=FOUND, label="all"):
    privacy = {"epsilon": epsilon, "delta": delta, "unit": "record", "budget": {"epsilon": cap[0], "delta": cap[1]}}
    return Job(None, parse_contract(town.declared({"privacy": privacy, **changes}), Path()), label, None)


def admit(account, *request):
    """Admit one more release to an account in memory, which is opened if it is None."""
    job = job_of(*request, label=f"r{len(account.bookings) if account else 0}")
    plan, privacy = make_plan(job.contract), job.contract.privacy
    account = account or admission.new_account(job.contract, plan)
    plan = admission.plan_to_reserve(account, job, {}, plan)
    booking = Booking(job.label, "", privacy.epsilon, privacy.delta, None, {}, plan)
    return account.with_only([*account.bookings.values(), booking])


def filled(releases, cap, changes=FOUND):
    account = None
    for epsilon, delta in releases:
        account = admit(account, epsilon, delta, cap, changes)
    return account


@pytest.mark.parametrize("epsilons", [(0.1, 0.9), (0.9, 0.1), *itertools.permutations([0.02, 0.08, 0.9])])
def test_releases_that_add_up_to_the_cap_fit_it_in_any_order(home, epsilons):
    with Ledger.of(home) as ledger:
        for epsilon in epsilons:
            job = job_of(epsilon, 1e-6, (1, 1e-5), POINTS, label=str(epsilon))
            ledger.reserve(job, job.terms(), make_plan(job.contract))
        summary = summarise(ledger.account("town"))

    assert summary["reserved"] <= 1
    assert sum(release["reserved"] for release in summary["releases"]) == pytest.approx(summary["reserved"])


@given(
    parts=st.lists(st.tuples(st.integers(5, 2000), st.integers(1, 100)), min_size=1, max_size=5),
    changes=st.sampled_from([{}, FOUND, POINTS, {"geometry": {"method": "displace", "radius_m": 5}}]),
)
def test_any_releases_within_the_caps_epsilon_and_half_its_delta_fit(parts, changes):
    hundredths, deltas = zip(*parts, strict=True)
    cap = (sum(hundredths) / 100, float(f"{2 * sum(deltas)}e-8"))

    account = filled([(epsilon / 100, float(f"{delta}e-8")) for epsilon, delta in parts], cap, changes)

    assert account.share_held() <= 1


def test_a_wide_cap_is_not_held_to_ten_releases_that_find_categories():
    assert filled([(1, 1e-6)] * 101, (100, 1e-5)).share_held() < 0.5


@pytest.mark.parametrize("cap", [(1, 1e-6), (1, 1e-5), (2, 4e-6), (4, 1e-5)])
@pytest.mark.parametrize("epsilon", [0.3, 0.9])
def test_the_room_and_the_shares_that_are_shown_are_what_is_admitted(cap, epsilon):
    account = filled([(0.1, 1e-6)], cap, POINTS)
    contract = job_of(epsilon, 1e-6, cap, POINTS).contract
    spend = admission.spend_of(contract, make_plan(contract))

    for _ in range(account.room_for(spend)):
        assert account.quote(spend).requested <= account.quote(spend).left
        account = admit(account, epsilon, 1e-6, cap, POINTS)

    assert account.quote(spend).requested > account.quote(spend).left
    with pytest.raises(BudgetRefused):
        admit(account, epsilon, 1e-6, cap, POINTS)


@pytest.mark.parametrize(
    ("earlier", "release", "cap", "changes", "limit"),
    [
        ([(0.02, 1e-6), (0.93, 1e-6)], (0.06, 1e-6), (1, 1e-5), POINTS, "ε, as the releases add up"),
        ([(1, 1e-6)], (1, 1e-6), (1, 1e-6), FOUND, "ε, as the releases compose"),
        ([(0.02, 4e-6)], (0.95, 2e-6), (1, 1e-5), POINTS, "δ, as the releases' δ may add up to 5e-06"),
        ([(1, 1e-12)], (1, 1e-12), (50, 1e-12), FOUND, "δ, of which 1e-13 is for finding categories"),
        ([], (20, 1e-6), (4, 1e-5), FOUND, "ε, as the releases (add up|compose)"),
    ],
)
def test_a_refusal_names_its_limit_and_a_cap_that_is_just_enough(earlier, release, cap, changes, limit):
    account = filled(earlier, cap, changes)
    with pytest.raises(BudgetRefused, match=f"The limit that binds is {limit}\\. ") as refusal:
        admit(account, *release, cap, changes)
    named = tuple(map(float, re.search(r"A cap of ε=(\S+), δ=(\S+) would", refusal.value.message).groups()))

    def admit_under(epsilon, delta):
        return admit(account and replace(account, epsilon=epsilon, delta=delta), *release, (epsilon, delta), changes)

    assert ("raise-cap" in refusal.value.message) == bool(earlier)
    assert (named[0] > cap[0], named[1] > cap[1]) == (limit[0] == "ε", limit[0] == "δ")
    admit_under(*named)
    with pytest.raises(BudgetRefused):
        admit_under(*(max(old, new * 0.98) for old, new in zip(cap, named, strict=True)))


def test_a_refusal_says_when_no_cap_would_do():
    with pytest.raises(BudgetRefused, match="No cap that a contract may have"):
        filled([(100, 1e-6)] * 2, (100, 1e-5))


def test_training_counts_by_its_own_epsilon(home):
    charge = TrainingCharge(
        "DP-SGD", "training", "gaussian", 0.015, sample_rate=1, steps=3, noise_multiplier=10, curve=()
    )
    epsilon = accounting.composed_epsilon([charge], 1e-6)
    cap = (math.ceil(epsilon * 100) / 100 + 0.02, 1e-5)
    with Ledger.of(home) as ledger:
        small = job_of(0.02, 1e-6, cap, label="small")
        ledger.reserve(small, small.terms(), make_plan(small.contract))

        ledger.spend_at_once(job_of(50, 1e-6, cap, label="model"), charge, epsilon)

        with pytest.raises(BudgetRefused):
            ledger.spend_at_once(job_of(0.01, 1e-6, cap, label="again"), charge, epsilon)


def test_an_abandoned_release_adds_its_whole_epsilon_once_any_of_it_is_charged():
    first, *_ = plan = make_plan(job_of(1, 1e-6, (1, 1e-5)).contract)
    booking = Booking("abandoned", "", 1, 1e-6, None, {}, plan, freed=True)

    assert Load.of(booking.held, 8) == Load()
    assert Load.of(replace(booking, charges=[first]).held, 8).epsilon == 1


@pytest.mark.parametrize("cap", [(0.5, 1e-5), (1, 1e-6), (4, 1e-5), (20, 1e-3)])
def test_the_two_rules_together_use_no_more_than_the_caps_delta(cap):
    """The Rényi rule's δ is worked out here from its limits, by the formula of Canonne, Kamath and Steinke 2020."""
    opened = Filter.opened_by(Spend(0.1, 1e-8, [Charge("first", "score", "gaussian", 1e-4)]), *cap)
    (cost, additive), (epsilon, basic) = ([limit.most for limit in rule.limits] for rule in opened.rules)
    order = opened.order
    converted = math.exp((order - 1) * (cost - cap[0])) / (order - 1) * (1 - 1 / order) ** order
    mu = math.sqrt(2 * cost / order)
    gaussian = stats.norm.cdf(mu / 2 - cap[0] / mu) - math.exp(cap[0]) * stats.norm.cdf(-mu / 2 - cap[0] / mu)

    assert gaussian < converted
    assert (epsilon, converted + additive + basic) == pytest.approx(cap, rel=1e-9, abs=0)
