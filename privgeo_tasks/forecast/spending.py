"""A release's charges as parts of its ε, named for what they buy."""

from collections.abc import Sequence
from dataclasses import dataclass

from privgeo_tasks.privacy.accounting import Charge

PURPOSES = {
    "size": "How many records there are",
    "tree": "Which places are busy",
    "cells": "How many records each place has",
    "areas": "How many records each area has",
    "domains": "Finding categories and bounds",
    "displacement": "Where each feature is",
    "attributes": "Columns, and their links to place and to each other",
    "scores": "Checking the result",
}


@dataclass(frozen=True)
class Part:
    """One charge's share of ε, and what it buys."""

    charge: str
    purpose: str
    share: float


def parts_of(charges: Sequence[Charge], epsilon: float) -> list[Part]:
    """Each charge's share of ε. A Laplace charge has its own, and Gaussian ones share the rest by their ρ."""
    totals = {
        kind: sum(charge.amount for charge in charges if charge.mechanism == kind) for kind in ("laplace", "gaussian")
    }
    pure = totals["laplace"] / epsilon if totals["gaussian"] else 1
    shares = {"laplace": pure, "gaussian": 1 - pure}
    return [
        Part(
            charge.name,
            PURPOSES.get(charge.name, charge.name.capitalize()),
            shares[charge.mechanism] * charge.amount / totals[charge.mechanism],
        )
        for charge in charges
    ]
