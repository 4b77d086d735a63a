"""The rule that a release must fit its account's cap, and the search for a cap that it would fit."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from privgeo_tasks.contract.model import MAX_DELTA, MAX_EPSILON
from privgeo_tasks.contract.windows import Window
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.privacy.filters import Filter, Load, Spend

Fits = Callable[[float, float], bool]  # whether the release would fit a cap of this ε and δ


def shortfall(account: Account, label: str, window: Window | None, spend: Spend) -> str | None:
    """Return why `spend` does not fit the cap, with a cap that would hold it, or None if it fits."""
    totals = [Load.total([held, Load.of(spend, account.order)]) for held in account.loads_held(window, label)]

    def fits(epsilon: float, delta: float) -> bool:
        if account.bookings:
            return max(map(replace(account.filter, epsilon=epsilon, delta=delta).share, totals)) <= 1
        opened = Filter.opened_by(spend, epsilon, delta)
        return opened.share(Load.of(spend, opened.order)) <= 1

    if max(map(account.filter.share, totals)) <= 1:
        return None
    quote = account.quote(spend, window, label)
    remedy = "No cap that a contract may have would hold it."
    if cap := _cap_that_fits(account.epsilon, account.delta, fits, delta_first=quote.limit.is_on_delta):
        epsilon, delta = (str(value).removesuffix(".0") for value in cap)
        command = f"privgeo ledger raise-cap {account.dataset} --epsilon {epsilon} --delta {delta} --reason TEXT"
        how = f"run `{command}`, and write" if account.bookings else "write"
        remedy = f"A cap of ε={epsilon}, δ={delta} would hold it: {how} it at privacy.budget."
    scope = " for this window" if window and account.parallel_windows else ""
    return (
        f"Budget refused for {account.dataset!r}, whose cap is ε={account.epsilon:g}, δ={account.delta:g}. "
        f"The limit that binds is {quote.limit.description}. "
        f"Requested: {quote.requested:.1%} of the cap. Remaining{scope}: {quote.left:.1%}. "
        f"Shortfall: {quote.held + quote.requested - 1:.1%}. Nothing was spent. "
        f"Lower the release's {'δ' if quote.limit.is_on_delta else 'ε'}, or raise the cap. {remedy}"
    )


def _cap_that_fits(epsilon: float, delta: float, fits: Fits, delta_first: bool) -> tuple[float, float] | None:
    """Return a cap that is just high enough. Only one of ε and δ is raised, where that can be enough."""
    if not fits(MAX_EPSILON, MAX_DELTA):
        return None
    epsilon_after = epsilon if delta_first and fits(epsilon, MAX_DELTA) else MAX_EPSILON
    new_delta = _least(delta, MAX_DELTA, lambda value: fits(epsilon_after, value))
    return _least(epsilon, epsilon_after, lambda value: fits(value, new_delta)), new_delta


def _least(low: float, high: float, is_enough: Callable[[float], bool]) -> float:
    """Return the least number from `low` to `high`, to three digits, that is enough. `high` must be enough."""
    if is_enough(low):
        return low
    between = (float(f"{digits}e{exponent}") for exponent in range(-22, 1) for digits in range(100, 1000))
    values = [*(value for value in between if low < value < high), high]
    return values[bisect_left(values, True, key=is_enough)]
