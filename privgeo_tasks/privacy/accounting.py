"""Rényi accounting: what charges cost, what a cap holds, and the (ε, δ) that they compose to."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Mechanism = Literal["laplace", "gaussian"]

ORDERS = tuple(sorted({round(1 + 2 ** (step / 8), 3 if step < 32 else 0) for step in range(-32, 113)}))
ADDITIVE_SHARE = 0.1  # of δ, for charges that add; the rest converts the curve
ROUND_UP = 1 + 1e-12  # above any floating-point error in a curve

# Covers the samplers' error in one release: (1 + e^100) × 2^-300 a draw × 2^50 draws is under 1e-31.
SAMPLER_DELTA = 1e-30


@dataclass(frozen=True)
class Charge:
    """One part of a release's budget: an RDP curve, and a δ that adds."""

    name: str
    stage: str
    mechanism: Mechanism
    amount: float  # ε for Laplace, ρ for Gaussian
    delta: float = 0.0

    def cost(self, order: float) -> float:
        """Return the Rényi divergence that the charge allows at `order`.

        For a Gaussian it is αρ (Canonne, Kamath and Steinke 2020). For any pure step it is randomised response's,
        which is the worst case.
        """
        if self.mechanism == "gaussian":
            return order * self.amount * ROUND_UP
        epsilon = self.amount
        # log((e^(αε) + e^((1-α)ε)) / (1 + e^ε)) / (α - 1), arranged to neither overflow nor cancel.
        if order * epsilon < 100:
            excess = 2 * math.sinh(order * epsilon / 2) * math.sinh((order - 1) * epsilon / 2) / math.cosh(epsilon / 2)
            return math.log1p(excess) / (order - 1) * ROUND_UP
        tails = math.log1p(math.exp((1 - 2 * order) * epsilon)) - math.log1p(math.exp(-epsilon))
        return (epsilon + tails / (order - 1)) * ROUND_UP


@dataclass(frozen=True, kw_only=True)
class TrainingCharge(Charge):
    """A DP-SGD run. `amount` is its ρ without sampling, and `curve` its lower cost at the first of ORDERS."""

    sample_rate: float
    steps: int
    noise_multiplier: float
    curve: tuple[float, ...]

    def cost(self, order: float) -> float:
        sampled = dict(zip(ORDERS, self.curve, strict=False)).get(order, math.inf)
        return min(super().cost(order), max(sampled, 0) * (1 + 1e-9))


def load_charge(saved: Mapping[str, Any]) -> Charge:
    """Make a charge again from its fields, as the ledger and the certificate store them."""
    return TrainingCharge(**{**saved, "curve": tuple(saved["curve"])}) if "curve" in saved else Charge(**saved)


def total_cost(charges: Iterable[Charge], order: float) -> float:
    return math.fsum(charge.cost(order) for charge in charges)


def total_delta(charges: Iterable[Charge]) -> float:
    """Return the additive δ of one release's charges, with the samplers' error."""
    return math.fsum(charge.delta for charge in charges) + SAMPLER_DELTA


def capacity(epsilon: float, delta: float, order: float) -> float:
    """The cost at `order` that converts to exactly (ε, δ), by Balle et al. 2020, Theorem 21."""
    converted_delta = delta * (1 - ADDITIVE_SHARE)
    return epsilon + (math.log(converted_delta) + math.log(order)) / (order - 1) - math.log1p(-1 / order)


def composed_epsilon(charges: Sequence[Charge], delta: float) -> float:
    """The ε of one release at `delta`. Its charges are fixed beforehand, so the best order may be used."""
    if total_delta(charges) > delta * ADDITIVE_SHARE:
        return math.inf
    return max(0.0, min(total_cost(charges, order) - capacity(0, delta, order) for order in ORDERS))


def filter_order(epsilon: float, delta: float, first_plan: Sequence[Charge]) -> float:
    """The one order at which an account admits releases for life.

    Later releases are chosen after seeing earlier ones. That is sound for a filter at an order fixed beforehand
    (Feldman and Zrnic 2021). High orders suit only Laplace noise, so they are a last resort.
    """
    gaussian_optimum = max(ORDERS, key=lambda order: capacity(epsilon, delta, order) / order)

    def releases_that_fit(order: float) -> float:
        return capacity(epsilon, delta, order) / max(total_cost(first_plan, order), 1e-300)

    best = max((order for order in ORDERS if order <= 2 * gaussian_optimum), key=releases_that_fit)
    if releases_that_fit(best) >= 1:
        return best
    return next((order for order in ORDERS if order > best and releases_that_fit(order) >= 1), best)
