"""Working a guarantee out again from the noise that was recorded, with our accountant or with Opacus's."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import Measurement

Recorded = Mapping[str, Any]  # a measurement's fields, and its `scale`


def with_scales(charges: Sequence[Charge], measurements: Sequence[Mapping[str, Any]]) -> list[Recorded]:
    """Return each recorded measurement with the scale of its noise added."""
    by_name = {charge.name: charge for charge in charges}
    declared = [Measurement(**measurement) for measurement in measurements]
    return [asdict(asked) | {"scale": asked.scale(by_name[asked.charge])} for asked in declared]


def as_used(charges: Sequence[Charge], measurements: Sequence[Recorded]) -> list[Charge]:
    """Each charge at what its measurements cost, from their sensitivities and noise scales alone."""

    def used(charge: Charge) -> Charge:
        own = [measurement for measurement in measurements if measurement["charge"] == charge.name]
        ratios = [measurement["sensitivity"] / measurement["scale"] for measurement in own]
        amount = math.fsum(ratio if charge.mechanism == "laplace" else ratio**2 / 2 for ratio in ratios)
        return replace(charge, amount=amount, delta=math.fsum(measurement["delta"] for measurement in own))

    return [used(charge) for charge in charges]


def opacus_epsilon(charges: Sequence[Charge], delta: float) -> float:
    """Return the ε that Opacus composes the charges to. It knows only Gaussian steps, so pure ones keep our curves."""
    from opacus.accountants.analysis.rdp import compute_rdp, get_privacy_spent

    orders = list(accounting.ORDERS)
    pure = [charge for charge in charges if charge.mechanism == "laplace"]
    curve = [accounting.total_cost(pure, order) for order in orders]
    for charge in charges:
        if charge.mechanism == "gaussian" and charge.amount > 0:
            curve = curve + compute_rdp(q=1, noise_multiplier=(2 * charge.amount) ** -0.5, steps=1, orders=orders)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the best order is the grid's last
        epsilon, _ = get_privacy_spent(orders=orders, rdp=curve, delta=delta * (1 - accounting.ADDITIVE_SHARE))
    return float(epsilon)


def overclaim(
    charges: Sequence[Charge], measurements: Sequence[Recorded], epsilon: float, delta: float, opacus: bool
) -> str | None:
    """Why these charges and measurements do not support the claim of (ε, δ), if they do not."""
    if unpaid := {measurement["charge"] for measurement in measurements} - {charge.name for charge in charges}:
        return f"there is no charge for {', '.join(sorted(unpaid))}."
    used = as_used(charges, measurements)
    for charge, use in zip(charges, used, strict=True):
        if not (use.amount <= charge.amount and use.delta <= charge.delta):
            return f"measurements used more than was charged for {charge.name}."
    ours = accounting.composed_epsilon(charges, delta)
    if not ours <= epsilon:
        return f"the charges compose to ε={ours:.6g}, over the claimed {epsilon:g}."
    if opacus and not (theirs := opacus_epsilon(used, delta)) <= ours:
        return f"Opacus composes the measurements to ε={theirs:.9g}, over our {ours:.9g}."
    return None
