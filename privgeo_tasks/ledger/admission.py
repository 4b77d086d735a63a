"""The rules that admit or refuse a release. They read an account and change nothing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import BudgetRefused, InputError, Withdrawn
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.ledger.bookings import Booking
from privgeo_tasks.ledger.cap_check import shortfall
from privgeo_tasks.ledger.window_check import index_fault
from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import Charge, TrainingCharge
from privgeo_tasks.privacy.filters import Filter, Spend
from privgeo_tasks.workspace.job import Job

GEOGRAPHY = "CRS, boundary or areas"  # a stored key
GEOGRAPHY_IN_WORDS = "the geography (the extent, the CRS, or the content of `boundary`, `areas` or `place_on`)"
NEW_LABEL_ADVICE = "Undo the change, or give a new --label, which spends budget again."


def spend_of(contract: Contract, plan: Sequence[Charge]) -> Spend:
    """Return the (ε, δ) that a plan counts for: the contract's, except that a training run has an ε of its own."""
    epsilon, delta = contract.privacy.epsilon, contract.privacy.delta
    if any(isinstance(charge, TrainingCharge) for charge in plan):
        epsilon = accounting.composed_epsilon(plan, delta)
    return Spend(epsilon, delta, plan)


def new_account(contract: Contract, first_plan: Sequence[Charge]) -> Account:
    """Return the empty account that a dataset's first release opens. Its plan fixes the filter's order."""
    cap = contract.privacy.budget
    opened = Filter.opened_by(spend_of(contract, first_plan), cap.epsilon, cap.delta)
    return Account(
        contract.dataset,
        neighbours=contract.neighbours(),
        parallel_windows=contract.windows_are_disjoint,
        **asdict(opened),
    )


def plan_to_reserve(account: Account, job: Job, terms: Mapping[str, str], plan: list[Charge]) -> list[Charge] | None:
    """Apply every rule, and return the plan that the label may reserve, or None if it holds its reservation already.

    A label that was freed takes up its first plan again.
    """
    if booking := account.bookings.get(job.label):
        check_not_withdrawn(booking)
        check_terms(booking, terms)
        if not booking.freed:
            check_index(account, job)
            return None
        spend = booking.planned
    else:
        check_contract(account, job.contract)
        check_label(account, job.label)
        spend = spend_of(job.contract, plan)
    if cap_fault := shortfall(account, job.label, job.window, spend):
        # Both are told at once, so that nobody raises a cap for a window that is then refused.
        raise BudgetRefused(" ".join(filter(None, [cap_fault, index_fault(account, job)])))
    check_index(account, job)
    return list(spend.charges)


def check_contract(account: Account, contract: Contract) -> None:
    """Refuse a contract whose cap or neighbour relation is not the account's."""
    cap, neighbours = contract.privacy.budget, contract.neighbours()
    if (cap.epsilon, cap.delta) != (account.epsilon, account.delta):
        raise InputError(
            f"privacy.budget: found ε={cap.epsilon:g}, δ={cap.delta:g}, but the ledger caps {account.dataset!r} at "
            f"ε={account.epsilon:g}, δ={account.delta:g}. Write that, or first run `privgeo ledger raise-cap`."
        )
    for key in _changed(account.neighbours, neighbours):
        found, fixed = (json.dumps(side[key]) if key in side else "none" for side in (neighbours, account.neighbours))
        raise InputError(
            f"{key}: found {found}, but the account of {account.dataset!r} was opened with {fixed}. "
            "Guarantees of different kinds do not add up, so an account keeps one."
        )


def check_index(account: Account, job: Job) -> None:
    """Refuse a release whose promotion would leave a gap in index.json."""
    if fault := index_fault(account, job):
        booking = account.bookings.get(job.label)
        raise InputError(f"{fault} {'Nothing more' if booking and booking.charges else 'Nothing'} was spent.")


def check_label(account: Account, label: str) -> None:
    """Refuse a label that differs from another only in case, since on some disks they would share a folder."""
    if (other := account.bookings.spelling_of(label)) != label:
        raise InputError(f"The label {label!r} differs only in case from {other!r}. Write that, or a new one.")


def check_not_withdrawn(booking: Booking) -> None:
    """Refuse any more work on a label that was withdrawn."""
    if booking.withdrawal:
        raise Withdrawn(
            f"{booking.label!r} was withdrawn on {booking.withdrawal.day}, and cannot come back. "
            "To release its records again, give a new --label, which spends budget again."
        )


def check_terms(booking: Booking, terms: Mapping[str, str]) -> None:
    """Refuse terms that are not those to which the label is bound.

    Only ingestion knows the public geography, so it is compared only if `terms` has it.
    """
    bound = {key: digest for key, digest in booking.terms.items() if key != GEOGRAPHY or key in terms}
    if changed := [GEOGRAPHY_IN_WORDS if key == GEOGRAPHY else key for key in _changed(bound, terms)]:
        raise InputError(
            f"The label {booking.label!r} is bound to other terms. Changed: {', '.join(changed)}. {NEW_LABEL_ADVICE}"
        )


def _changed(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [key for key in sorted(before.keys() | after.keys()) if before.get(key) != after.get(key)]
