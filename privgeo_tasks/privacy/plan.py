"""The budget plan: shares turned into charges that together fill the contract's (ε, δ)."""

from dataclasses import replace

from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.privacy import accounting, shares
from privgeo_tasks.privacy.accounting import Charge

HEADROOM = 1 - 1e-9  # rounds against ourselves, so that a plan that exactly fills its cap still fits


def make_plan(contract: Contract) -> list[Charge]:
    """Return a release's charges. Laplace ones take their share of ε, and Gaussian ones divide the ρ that is left."""
    epsilon, delta = contract.privacy.epsilon, contract.privacy.delta
    split = shares.split(contract)
    additive_delta = min(
        (delta * accounting.ADDITIVE_SHARE - accounting.SAMPLER_DELTA) * HEADROOM, shares.MOST_THRESHOLD_DELTA
    )
    delta_per_weight = additive_delta / (sum(share.delta_weight for share in split) or 1)
    charges = [
        Charge(share.name, share.stage, share.mechanism, share.weight * epsilon, share.delta_weight * delta_per_weight)
        for share in split
    ]
    pure = [charge for charge in charges if charge.mechanism == "laplace"]
    gaussian_amount = sum(charge.amount for charge in charges if charge.mechanism == "gaussian")
    rho = HEADROOM * max(
        (accounting.capacity(epsilon, delta, order) - accounting.total_cost(pure, order)) / order
        for order in accounting.ORDERS
    )
    if gaussian_amount and rho <= 0:
        raise InputError(f"privacy: ε={epsilon:g} with δ={delta:g} leaves nothing to measure with. Raise either.")
    return [
        charge if charge in pure else replace(charge, amount=rho * charge.amount / gaussian_amount)
        for charge in charges
    ]
