"""A contract's guarantee in plain words, for a reader who knows nothing else."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from privgeo_tasks.common.wording import about
from privgeo_tasks.contract import Contract
from privgeo_tasks.methods import method_of


@dataclass(frozen=True)
class Promise:
    """The guarantee as the certificate, the report and the plan page state it."""

    claim: str  # the definition of differential privacy, with this release's figures and neighbours
    unit: str  # what that means for a person
    hidden: list[str]
    not_hidden: list[str]
    cap: str

    @classmethod
    def of(cls, contract: Contract, geometry_facts: Mapping[str, Any] | None = None) -> "Promise":
        """`geometry_facts` say how a release was really displaced. A plan has none."""
        privacy, words = contract.privacy, method_of(contract).words(geometry_facts)
        claim = (
            f"This release is differentially private, with ε={privacy.epsilon:g} and δ={privacy.delta:g}. "
            f"{words.change} makes any outcome at most {about(math.exp(privacy.epsilon), 3)} times as likely, "
            f"give or take a probability of {privacy.delta:g}."
        )
        always = ["The contract, and the source's CRS.", "Patterns that hold across many records."]
        return cls(claim, words.unit, words.hidden, [*words.not_hidden, *always], _cap(contract))

    @property
    def statement(self) -> str:
        return f"{self.claim} {self.unit}"

    def as_json(self) -> dict[str, Any]:
        return {"statement": self.statement, "hidden": self.hidden, "not_hidden": self.not_hidden, "cap": self.cap}


def _cap(contract: Contract) -> str:
    budget = contract.privacy.budget
    cap = f"ε={budget.epsilon:g} and δ={budget.delta:g}"
    if contract.windows_are_disjoint:
        return (
            f"The cap of {cap} is per window: all releases that cover any one record's time stay within it together. "
            "Nothing caps the total over windows, so someone with rows in many windows is protected less with each."
        )
    return f"All releases of this dataset together stay within a cap of {cap}, unless its custodian raises the cap."
