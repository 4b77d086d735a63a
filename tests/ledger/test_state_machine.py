"""Random operations on one account, many at once, checked against sums that are worked out here."""

import contextlib
import math
import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from privgeo_tasks.contract import Window, parse_contract
from privgeo_tasks.errors import BudgetRefused, InputError
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.workspace.job import Job
from tests.support import town

DAYS = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day) for day in range(5)]
DELTA = 1e-6

windows = st.none() | st.lists(st.sampled_from(DAYS), min_size=2, max_size=2, unique=True).map(
    lambda days: Window(*sorted(days))
)
requests = st.tuples(st.sampled_from([0.4, 0.7, 1.0]), windows)
actions = st.tuples(st.sampled_from(["perturb", "synthesize", "score", "free", "retry"]), st.integers(0, 50))


class Account(RuleBasedStateMachine):
    def __init__(self, ledger, outcomes, cap_delta):
        super().__init__()
        self.cap_delta = cap_delta
        self.ledger, self.outcomes, self.dataset = ledger, outcomes, f"town-{secrets.token_hex(4)}"
        self.cap, self.jobs, self.seen = 1.0, [], []

    @rule(new=st.lists(requests, max_size=4), old=st.lists(actions, max_size=4), raise_cap=st.booleans())
    def act_at_once(self, new, old, raise_cap):
        work = [(action, self.jobs[index % len(self.jobs)]) for action, index in old if self.jobs] * 2
        for epsilon, window in new:
            self.jobs.append(self._job(epsilon, window))
            work.append(("retry", self.jobs[-1]))
        with ThreadPoolExecutor(6) as pool:
            done = pool.map(lambda task: self._do(*task), work)
            if raise_cap and self.seen:
                self.cap = self.ledger.raise_cap(self.dataset, self.cap + 0.25, None, "more").epsilon
            list(done)

    @invariant()
    def no_instant_was_ever_over_the_cap_and_nothing_is_charged_twice(self):
        history = self.ledger.history(self.dataset)
        assert history[: len(self.seen)] == self.seen
        self.seen = history
        held, charged, covers, epsilons = {}, {}, {}, {}
        for entry in history:
            facts, label = entry.facts, entry.label
            if entry.kind in ("opened", "raised"):
                cap, order = facts["epsilon"], history[0].facts["order"]
            elif entry.kind == "reserved":
                held[label], covers[label], epsilons[label] = facts["plan"], facts["window"], facts["epsilon"]
            elif entry.kind == "charged":
                assert all(
                    charge in held[label] and charge not in charged.get(label, []) for charge in facts["charges"]
                )
                charged[label] = charged.get(label, []) + facts["charges"]
            elif entry.kind == "freed":
                held[label] = charged.get(label, [])
            for day in DAYS:
                covering = [name for name, span in covers.items() if not span or span[0] <= day.isoformat() < span[1]]
                cost = sum(Charge(**charge).cost(order) for name in covering for charge in held[name])
                summed = [epsilons[name] for name in covering if held[name]]
                basic_delta = self.cap_delta / 2 if self.cap_delta >= 2 * DELTA else 0
                converted_delta = 0.9 * (self.cap_delta - basic_delta)
                composed = cost - math.log(converted_delta * order) / (order - 1) + math.log(1 - 1 / order)
                assert composed <= cap or (sum(summed) <= cap + 1e-9 and len(summed) * DELTA <= basic_delta)

    def _job(self, epsilon, window):
        changes = {
            "dataset": self.dataset,
            "privacy.epsilon": epsilon,
            "privacy.budget": {"epsilon": self.cap, "delta": self.cap_delta},
            "accept.superseded": [f"r{number}" for number in range(len(self.jobs) + 5)],
            "time": {"column": "day", "timezone": "UTC"},
        }
        return Job(None, parse_contract(town.declared(changes), Path()), f"r{len(self.jobs)}", window)

    def _do(self, action, job):
        with contextlib.suppress(InputError):
            try:
                if action == "retry":
                    self.ledger.reserve(job, job.terms(), make_plan(job.contract))
                elif action == "free":
                    self.ledger.free(job.dataset, job.label, "abandoned")
                else:
                    self.ledger.charge(job, action, {})
                self.outcomes.add(action)
            except BudgetRefused:
                self.outcomes.add("refused")


@pytest.mark.parametrize("cap_delta", [DELTA, 4 * DELTA])
def test_no_instant_goes_over_the_cap(ledger, long, cap_delta):
    outcomes = set()

    run_state_machine_as_test(
        lambda: Account(ledger, outcomes, cap_delta),
        settings=settings(max_examples=150 if long else 10, stateful_step_count=8, phases=["generate"]),
    )

    assert {"retry", "refused", "perturb", "free"} <= outcomes
