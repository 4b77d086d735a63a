"""The privacy filter: the rules by which an account's releases stay within its cap (E, D).

Later releases, and their sizes, are chosen after seeing earlier ones. Two rules are sound under such a choice:

- Basic composition: the releases' ε add up to at most E, and their δ to at most D₁
  (Rogers, Roth, Ullman and Vadhan 2016).
- Rényi composition at one order that was fixed beforehand (Feldman and Zrnic 2021), converted to (E, D₂). Charges
  with a δ of their own add it to a part of D₂ that is kept for them (Whitehouse, Ramdas, Rogers and Wu 2023).

An account admits a release while either rule holds, with D₁ + D₂ = D. Why that is (E, D)-DP: spending only grows,
so a transcript that ends within a rule was within it throughout, and has the same probability under a filter that
applies that rule alone. Split any set S of transcripts into S₁, which end within the first rule, and S₂, the rest.
For neighbours' distributions P and Q, P(Sᵢ) ≤ e^E Q(Sᵢ) + Dᵢ, and the two lines add up to P(S) ≤ e^E Q(S) + D.

The order and the split of D are fixed before the first release. Every limit grows with E and with D, so after a cap
is raised, all that was admitted is what the higher cap would have admitted from the start.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import Charge

BASIC_SHARE = 0.5  # of the cap's δ

# Lets 0.1 + 0.2 fit 0.3. Plans and training curves are rounded against themselves by a thousand times as much.
DECIMAL_SLACK = 1 + 1e-12


@dataclass(frozen=True)
class Spend:
    """A release's (ε, δ), and those of its charges that count."""

    epsilon: float
    delta: float
    charges: Sequence[Charge]


class Load(NamedTuple):
    """What some releases add up to, in each amount that a rule limits."""

    renyi_cost: float = 0.0
    additive_delta: float = 0.0
    epsilon: float = 0.0
    delta: float = 0.0

    @classmethod
    def of(cls, spend: Spend, order: float) -> "Load":
        """A release's (ε, δ) is proved only for the whole of it, so any one of its charges counts as all of that."""
        if not spend.charges:
            return cls()
        cost, additive_delta = accounting.total_cost(spend.charges, order), accounting.total_delta(spend.charges)
        return cls(cost, additive_delta, spend.epsilon, spend.delta)

    @classmethod
    def total(cls, loads: Iterable["Load"]) -> "Load":
        return cls(*map(math.fsum, zip(*loads, strict=True)))


@dataclass(frozen=True)
class Limit:
    """The most that one amount of a `Load` may be."""

    amount: str
    most: float
    description: str

    @property
    def is_on_delta(self) -> bool:
        return self.amount.endswith("delta")

    def share(self, load: Load) -> float:
        return float(getattr(load, self.amount) / self.most)


@dataclass(frozen=True)
class Rule:
    """One way of composing releases, as limits that must all hold."""

    limits: tuple[Limit, ...]

    def share(self, load: Load) -> float:
        return max(limit.share(load) for limit in self.limits)

    def room_for(self, more: Load, held: Load) -> int:
        times = [(1 - limit.share(held)) / limit.share(more) for limit in self.limits if limit.share(more) > 0]
        return max(0, math.floor(min(times, default=0)))


@dataclass(frozen=True)
class Filter:
    """An account's cap (ε, δ), with the rules that decide whether a load fits it."""

    epsilon: float
    delta: float
    order: float
    basic_share: float  # the part of `delta` that is kept for basic composition

    @classmethod
    def opened_by(cls, first: Spend, epsilon: float, delta: float) -> "Filter":
        """The filter of a new account. One whose first release needs over half of δ has the Rényi rule alone."""
        basic_share = BASIC_SHARE if first.delta <= delta * BASIC_SHARE else 0.0
        order = accounting.filter_order(epsilon, delta * (1 - basic_share), first.charges)
        return cls(epsilon, delta, order, basic_share)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        basic_delta, renyi_delta = self.delta * self.basic_share, self.delta * (1 - self.basic_share)
        capacity = max(accounting.capacity(self.epsilon, renyi_delta, self.order), 1e-12)
        additive_delta = renyi_delta * accounting.ADDITIVE_SHARE
        renyi = (
            Limit("renyi_cost", capacity, "ε, as the releases compose"),
            Limit("additive_delta", additive_delta, f"δ, of which {additive_delta:g} is for finding categories"),
        )
        basic = (
            Limit("epsilon", self.epsilon * DECIMAL_SLACK, "ε, as the releases add up"),
            Limit("delta", basic_delta * DECIMAL_SLACK, f"δ, as the releases' δ may add up to {basic_delta:g}"),
        )
        return (Rule(renyi), Rule(basic)) if self.basic_share else (Rule(renyi),)

    def share(self, load: Load) -> float:
        """How much of the cap `load` takes. Over 1, it does not fit."""
        return min(rule.share(load) for rule in self.rules)

    def binding_limit(self, load: Load) -> Limit:
        """The fullest limit of the rule under which `load` takes least of the cap."""
        rule = min(self.rules, key=lambda rule: rule.share(load))
        return max(rule.limits, key=lambda limit: limit.share(load))

    def room_for(self, more: Load, held: Load) -> int:
        """How many times `more` fits beside `held`."""
        return max(rule.room_for(more, held) for rule in self.rules)
