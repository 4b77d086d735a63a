"""A contract's guarantee in plain words, for a reader who knows nothing else."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from privgeo_tasks.common.wording import about
from privgeo_tasks.contract import Contract
from privgeo_tasks.measurements.lattice import has_own_draws

ATTRIBUTES = "The attributes of any one feature."
REPEATS = "How many features lie at each place. Where each case has a feature of its own, that is the exact count."


@dataclass(frozen=True)
class Promise:
    claim: str  # the definition of differential privacy, with this release's figures and neighbours
    unit: str  # what that means for a person
    hidden: list[str]
    not_hidden: list[str]
    cap: str

    @classmethod
    def of(cls, contract: Contract, geometry_facts: Mapping[str, Any] | None = None) -> "Promise":
        """`geometry_facts` say how a release was really displaced. A plan has none."""
        privacy = contract.privacy
        own_draws = has_own_draws(contract) if geometry_facts is None else geometry_facts.get("own_draws", False)
        change, hidden, not_hidden = _neighbours(contract, own_draws)
        claim = (
            f"This release is differentially private, with ε={privacy.epsilon:g} and δ={privacy.delta:g}. "
            f"{change} makes any outcome at most {about(math.exp(privacy.epsilon), 3)} times as likely, "
            f"give or take a probability of {privacy.delta:g}."
        )
        always = ["The contract, and the source's CRS.", "Patterns that hold across many records."]
        return cls(claim, _unit(contract), hidden, [*not_hidden, *always], _cap(contract))

    @property
    def statement(self) -> str:
        return f"{self.claim} {self.unit}"

    def as_json(self) -> dict[str, Any]:
        return {"statement": self.statement, "hidden": self.hidden, "not_hidden": self.not_hidden, "cap": self.cap}


def _unit(contract: Contract) -> str:
    if person := contract.privacy.person:
        return (
            f"A record is one row of the source. At most {person.max_records:,} of each {person.column}'s records were "
            "kept, so every count is of the rows kept, and may be far below the source's. "
            f"Someone who appears under several values of {person.column} is protected less."
        )
    several = f"Someone with several rows is protected less: with ten, ε is up to {10 * contract.privacy.epsilon:g}."
    if contract.synthesizes:
        return f"A record is one row of the source, not one person. {several}"
    unit = f"A feature is one row of the source, not one person. {several}"
    if contract.geometry.method == "public":
        return f"No location is protected: all geometry is published as it is. {unit}"
    return (
        f"{unit} The mean of several features at one place lies nearer to it than any one of them is likely to. "
        "A move is hidden only if it keeps the layer's structure: vertices that share their noise still coincide, a "
        "vertex on another feature's edge keeps its place among that edge's vertices, and an arc counts as the 17 "
        "vertices that draw it."
    )


def _cap(contract: Contract) -> str:
    budget = contract.privacy.budget
    cap = f"ε={budget.epsilon:g} and δ={budget.delta:g}"
    if contract.windows_are_disjoint:
        return (
            f"The cap of {cap} is per window: all releases that cover any one record's time stay within it together. "
            "Nothing caps the total over windows, so someone with rows in many windows is protected less with each."
        )
    return f"All releases of this dataset together stay within a cap of {cap}, unless its custodian raises the cap."


def _neighbours(contract: Contract, own_draws: bool) -> tuple[str, list[str], list[str]]:
    """The change that the guarantee hides, what is thereby hidden, and what is not."""
    if contract.geometry.method == "public":
        not_hidden = ["Any location: all geometry, and how many features there are.", REPEATS]
        return "Changing one feature's attributes", [ATTRIBUTES], not_hidden
    if contract.geometry.method == "displace":
        return _displaced_neighbours(contract, own_draws)
    if person := contract.privacy.person:
        change = f"Adding or removing all the records of one {person.column}"
        return change, [f"Whether any one {person.column} is in the source, and all that their records say."], []
    hidden = ["Whether any one record is in the source, where it is, and its attributes."]
    return "Adding or removing one record", hidden, ["Someone with several records is protected less, in proportion."]


def _displaced_neighbours(contract: Contract, own_draws: bool) -> tuple[str, list[str], list[str]]:
    geometry = contract.geometry
    radius = f"{geometry.radius_m:g} m"
    shared = "which vertices of one polygon coincide" if own_draws else "which vertices are shared"
    hidden = [ATTRIBUTES, *["Whether two features are at the very same position."] * own_draws]
    not_hidden = [
        "That each feature exists, and how many there are.",
        f"Where a feature is, beyond {radius}.",
        f"How many vertices, rings and parts each feature has, and {shared}.",
        "A place that many features repeat, and how many lie there: their mean narrows it down.",
    ]
    if geometry.topology in ("coverage", "network"):
        not_hidden.append("Which vertices lie on another feature's edge, and in which order.")
    if geometry.protect == "vertex":
        return (
            f"Moving one vertex by up to {radius}, and changing one feature's attributes,",
            [f"Where one vertex is, within {radius}.", *hidden],
            [*not_hidden, "Where a whole feature is: averaging its many vertices narrows that down."],
        )
    move = f"Moving each vertex of one feature by up to {radius}" + " (shared vertices stay shared)" * (not own_draws)
    return f"{move}, and changing its attributes,", [f"Where one feature is, within {radius}.", *hidden], not_hidden
