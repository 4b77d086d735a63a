"""A contract's guarantee in plain words, for a reader who knows nothing else."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from privgeo_tasks.common.wording import about, best_guesses
from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.model import Budget
from privgeo_tasks.methods import method_of
from privgeo_tasks.methods.method import Words


@dataclass(frozen=True)
class Promise:
    """The one source of the guarantee's words, for the certificate, the report and the plan page."""

    words: Words
    epsilon: float
    delta: float
    cap: Budget
    cap_is_per_window: bool

    @classmethod
    def of(
        cls, contract: Contract, geometry_facts: Mapping[str, Any] | None = None, cap: Mapping[str, float] | None = None
    ) -> "Promise":
        """The promise of a plan or, given how its geometry was displaced and the ledger's cap, of a release."""
        privacy, words = contract.privacy, method_of(contract).words(geometry_facts)
        budget = Budget(**cap) if cap else privacy.budget
        return cls(words, privacy.epsilon, privacy.delta, budget, contract.windows_are_disjoint)

    @property
    def claim(self) -> str:
        """The definition of differential privacy, with this release's figures and neighbours."""
        return (
            f"This release is differentially private, with ε={self.epsilon:g} and δ={self.delta:g}. "
            f"{self.words.change} makes any outcome at most {about(math.exp(self.epsilon), 3)} times as likely, "
            f"give or take a probability of {self.delta:g}."
        )

    @property
    def cap_scope(self) -> str:
        return "for each window" if self.cap_is_per_window else "in all"

    def odds(self) -> dict[str, int]:
        """An attacker's most right guesses in 100: with no release, with this one, and with all that the cap allows."""
        at_the_cap = f"With the whole budget{' for each window' * self.cap_is_per_window}, ε={self.cap.epsilon:g}"
        return {
            "With no release": 50,
            f"With this release, ε={self.epsilon:g}": best_guesses(self.epsilon, self.delta),
            at_the_cap: best_guesses(self.cap.epsilon, self.cap.delta),
        }

    def as_json(self) -> dict[str, Any]:
        """The sentences that the certificate holds, and that both pages repeat."""
        always = [
            "The publisher's settings, such as the extent and the columns, and the source's coordinate system.",
            "Patterns that hold across many records.",
        ]
        return {
            "statement": self.statement,
            "hidden": self.words.hidden,
            "not_hidden": [*self.words.not_hidden, *always],
            "cap": self._cap_sentence(),
        }

    @property
    def statement(self) -> str:
        """The claim, and what it means for a person."""
        return f"{self.claim} {self.words.unit}"

    def _cap_sentence(self) -> str:
        cap = f"ε={self.cap.epsilon:g} and δ={self.cap.delta:g}"
        if self.cap_is_per_window:
            return (
                f"The cap of {cap} is per window: all releases that cover any one record's time stay within it "
                "together. Nothing caps the total over windows, so someone with rows in many windows is protected "
                "less with each."
            )
        return f"All releases of this dataset together stay within a cap of {cap}, unless its custodian raises the cap."
