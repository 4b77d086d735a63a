"""A noisy question's public declaration, and the noise that it therefore needs."""

import math
from dataclasses import dataclass

from privgeo_tasks.contract import Contract
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.accounting import Charge

# Portions are floats, so those of one charge may add up to a hair over 1. Noise is widened by more than that.
PORTION_SLACK = 1 + 1e-10
SCALE_MARGIN = 1 + 1e-9


@dataclass(frozen=True)
class Measurement:
    """The public declaration of one noisy question: its sensitivity, and the portion of a charge that it uses.

    Portions may be chosen from earlier noisy answers: both ε and ρ add under fully adaptive composition.
    """

    name: str  # unique in its release, and published
    charge: str
    portion: float  # of the charge's ε or ρ
    sensitivity: float  # L1 under a Laplace charge, L2 under a Gaussian one
    delta: float = 0.0  # of the charge's additive δ

    def __post_init__(self) -> None:
        if not (self.portion > 0 and self.sensitivity > 0 and self.delta >= 0):
            raise ValueError(f"The measurement {self.name!r} declares no cost.")

    def scale(self, charge: Charge) -> float:
        """Return the scale of the noise that the measurement needs, λ or σ.

        Discrete Laplace with λ = L1/ε is ε-DP (Ghosh et al. 2009). Discrete Gaussian with σ = L2/√(2ρ) is ρ-zCDP
        (Canonne, Kamath and Steinke 2020).
        """
        amount = charge.amount * self.portion
        return SCALE_MARGIN * self.sensitivity / (amount if charge.mechanism == "laplace" else math.sqrt(2 * amount))


def count_sensitivity(contract: Contract, charge: Charge) -> float:
    """The sensitivity of a table of counts, in the norm that the charge's noise needs."""
    neighbours = method_of(contract).neighbours
    return neighbours.records_moved if charge.mechanism == "laplace" else neighbours.l2_sensitivity
