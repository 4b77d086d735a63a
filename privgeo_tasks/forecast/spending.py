"""A release's charges as parts of its ε, named for what they buy."""

from collections.abc import Sequence
from dataclasses import dataclass

from privgeo_tasks.privacy.accounting import Charge

PURPOSES = {
    "size": "How many records there are",
    "tree": "Which places are busy",
    "cells": "How many records each place has",
    "areas": "How many records each area has",
    "trips": "Where trips end, how long they are, and the flows between places",
    "tables": "The published tables",
    "domains": "Finding categories and bounds",
    "displacement": "Where each feature is",
    "attributes": "Columns, and their links to place and to each other",
    "scores": "Checking the result",
}


@dataclass(frozen=True)
class Part:
    """One charge's share of ε, and what it buys."""

    purpose: str
    share: float


def parts_of(charges: Sequence[Charge], epsilon: float) -> list[Part]:
    """Each charge's share of ε. A Laplace charge has its own, and Gaussian ones share the rest by their ρ."""
    laplace_epsilon = sum(charge.amount for charge in charges if charge.mechanism == "laplace")
    rho = sum(charge.amount for charge in charges if charge.mechanism == "gaussian")

    def share(charge: Charge) -> float:
        if charge.mechanism == "gaussian":
            return (1 - laplace_epsilon / epsilon) * charge.amount / rho
        return charge.amount / (epsilon if rho else laplace_epsilon)

    return [Part(PURPOSES.get(charge.name, charge.name.capitalize()), share(charge)) for charge in charges]
