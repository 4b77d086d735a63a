"""The rules that admit or refuse a release. They read an account and change nothing."""

import json
from collections.abc import Mapping, Sequence

from privgeo_tasks.contract import Contract, Window
from privgeo_tasks.errors import BudgetRefused, InputError
from privgeo_tasks.job import Job
from privgeo_tasks.ledger.accounts import Account, Booking
from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import Charge

GEOGRAPHY = "CRS, boundary or areas"
NEW_LABEL_ADVICE = "Undo the change, or give a new --label, which spends budget again."


def new_account(contract: Contract, first_plan: Sequence[Charge]) -> Account:
    cap = contract.privacy.budget
    order = accounting.filter_order(cap.epsilon, cap.delta, first_plan)
    return Account(
        contract.dataset, cap.epsilon, cap.delta, order, contract.neighbours(), contract.windows_are_disjoint
    )


def plan_to_reserve(account: Account, job: Job, terms: Mapping[str, str], plan: list[Charge]) -> list[Charge] | None:
    """None if the label holds its reservation already. One that was freed takes up its first plan again."""
    if booking := account.bookings.get(job.label):
        check_terms(booking, terms)
        if not booking.freed:
            return None
        plan = booking.plan
    else:
        check_contract(account, job.contract)
        check_label(account, job.label)
    check_room(account, job.label, job.window, plan)
    return plan


def check_contract(account: Account, contract: Contract) -> None:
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


def check_label(account: Account, label: str) -> None:
    for other in account.bookings:
        if other != label and other.lower() == label.lower():
            raise InputError(f"The label {label!r} differs only in case from {other!r}. Write that, or a new one.")


def check_terms(booking: Booking, terms: Mapping[str, str]) -> None:
    """Only ingestion knows the public geography, so a check without it leaves that out."""
    bound = {key: digest for key, digest in booking.terms.items() if key != GEOGRAPHY or key in terms}
    if changed := _changed(bound, terms):
        raise InputError(
            f"The label {booking.label!r} is bound to other terms. Changed: {', '.join(changed)}. {NEW_LABEL_ADVICE}"
        )


def check_room(account: Account, label: str, window: Window | None, plan: Sequence[Charge]) -> None:
    held = account.held_with(plan, window, label)
    if held > 1:
        requested = account.share_of(plan)
        scope = " for this window" if window and account.parallel_windows else ""
        raise BudgetRefused(
            f"Budget refused for {account.dataset!r}, whose cap is ε={account.epsilon:g}, δ={account.delta:g}. "
            f"Requested: {requested:.1%} of the cap. Remaining{scope}: {max(0, 1 - held + requested):.1%}. "
            f"Shortfall: {held - 1:.1%}. Nothing was spent. Lower ε or δ, or run `privgeo ledger raise-cap`."
        )


def _changed(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [key for key in sorted(before.keys() | after.keys()) if before.get(key) != after.get(key)]
