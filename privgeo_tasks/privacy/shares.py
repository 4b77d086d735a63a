"""How a release's budget is split. It follows from the contract alone."""

from dataclasses import dataclass

from privgeo_tasks.contract import Contract
from privgeo_tasks.privacy.accounting import Mechanism


@dataclass(frozen=True)
class Share:
    name: str
    stage: str
    mechanism: Mechanism
    weight: float  # Laplace: its part of ε. Gaussian: its weight in the ρ that the Laplace shares leave.
    delta_weight: float = 0.0  # its weight in the additive δ


def split(contract: Contract) -> list[Share]:
    shares = []
    if contract.synthesizes:
        shares += [Share("size", "perturb", "laplace", 0.01), Share("tree", "perturb", "laplace", 0.02)]
        shares += [Share("cells", "perturb", "laplace", 0.32 if contract.columns else 0.8)]
    if contract.synthesizes and contract.areas:
        shares += [Share("areas", "perturb", "gaussian", 0.08)]
    if contract.geometry.method == "displace":
        shares += [Share("displacement", "perturb", "gaussian", 1.0)]
    if contract.columns:
        shares += [Share("attributes", "synthesize", "gaussian", 0.95)]
    if contract.columns or contract.synthesizes:
        shares += [Share("scores", "score", "gaussian", 0.05)]
    return shares
