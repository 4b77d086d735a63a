"""A contract's guarantee in plain words."""

import math
from dataclasses import dataclass

from privgeo_tasks.contract import Contract
from privgeo_tasks.wording import about


@dataclass(frozen=True)
class Promise:
    statement: str
    hidden: list[str]
    not_hidden: list[str]

    @classmethod
    def of(cls, contract: Contract) -> "Promise":
        privacy = contract.privacy
        change, hidden, not_hidden = _terms(contract)
        statement = (
            f"This release is differentially private, with ε={privacy.epsilon:g} and δ={privacy.delta:g}. "
            f"{change} makes any outcome at most {about(math.exp(privacy.epsilon), 3)} times as likely, "
            f"give or take a probability of {privacy.delta:g}."
        )
        always = ["The contract, and the source's CRS.", "Patterns that hold across many records."]
        return cls(statement, hidden, [*not_hidden, *always])


def _terms(contract: Contract) -> tuple[str, list[str], list[str]]:
    geometry, person = contract.geometry, contract.privacy.person
    attributes = "Each feature's attributes."
    if geometry.method == "public":
        return "Changing one feature's attributes", [attributes], ["All geometry, and how many features there are."]
    if geometry.method == "displace":
        radius = f"{geometry.radius_m:g} m"
        not_hidden = [
            "That each feature exists, and how many there are.",
            f"Where a feature is, beyond {radius}.",
            "How many vertices, rings and parts each feature has, and which vertices are shared.",
        ]
        if geometry.protect == "vertex":
            return (
                f"Moving one vertex by up to {radius}, and changing one feature's attributes,",
                [f"Where one vertex is, within {radius}.", attributes],
                [*not_hidden, "Where a whole feature is: averaging its many vertices narrows that down."],
            )
        move = f"Moving each vertex of one feature by up to {radius} (shared vertices stay shared)"
        change = f"{move}, and changing its attributes,"
        return change, [f"Where a feature is, within {radius}.", attributes], not_hidden
    if person:
        change = f"Adding or removing all the records of one {person.column}"
        return change, ["Whether any one person is in the source, and all that their records say."], []
    hidden = ["Whether any one record is in the source, where it is, and its attributes."]
    return "Adding or removing one record", hidden, ["Someone with several records is protected less, in proportion."]
