"""Accounts and entries as the command and the ledger page show them. Amounts are shares of the cap."""

from dataclasses import asdict
from typing import Any

from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.ledger.entries import Entry


def summarise(account: Account) -> dict[str, Any]:
    """Return an account's cap, usage and releases, as `privgeo ledger --json` prints them."""
    usage, bookings = account.usage(), list(account.bookings.values())
    usages = account.usage_by_label()
    superseded = {label for label in account.superseded() if account.bookings[label].status == "promoted"}
    return {
        "dataset": account.dataset,
        "cap": {"epsilon": account.epsilon, "delta": account.delta},
        "neighbours": account.neighbours,
        "parallel_windows": account.parallel_windows,
        "spent": usage.spent,
        "reserved": usage.reserved,
        "left": usage.left,
        "room_for": account.room_for(bookings[-1].planned),
        "releases": [
            {
                "label": booking.label,
                "status": "superseded" if booking.label in superseded else booking.status,
                "reserved_at": booking.reserved_at,
                "window": booking.window and booking.window.as_text(),
                "epsilon": booking.epsilon,
                "delta": booking.delta,
                "spent": usages[booking.label].spent,
                "reserved": usages[booking.label].reserved,
                "charges": [asdict(charge) for charge in booking.charges],
                "verdicts": booking.judgements[-1].facts["verdicts"] if booking.judgements else [],
            }
            for booking in bookings
        ],
    }


def describe_entry(entry: Entry) -> str:
    """Return an entry's facts in one line, for `privgeo ledger history`."""
    facts = entry.facts
    match entry.kind:
        case "opened" | "reserved":
            return f"ε={facts['epsilon']:g}, δ={facts['delta']:g}"
        case "raised":
            return f"to ε={facts['epsilon']:g}, δ={facts['delta']:g}: {facts['reason']!r}"
        case "freed" | "withdrawn":
            return repr(facts["reason"])
        case "charged":
            symbols = {"laplace": "ε", "gaussian": "ρ"}
            return ", ".join(f"{c['name']} {symbols[c['mechanism']]}={c['amount']:.3g}" for c in facts["charges"])
        case "measured":
            return ", ".join(measurement["name"] for measurement in facts["measurements"])
        case "completed":
            return str(facts["stage"])
        case "judged":
            return "passed" if facts["passed"] else "blocked on {check}: {reason}".format(**facts["verdicts"][-1])
        case "promoted":
            return ", ".join(facts["files"])
