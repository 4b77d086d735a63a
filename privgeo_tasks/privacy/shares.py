"""How a release's budget is split. It follows from the contract alone."""

from dataclasses import dataclass

from privgeo_tasks.contract import Contract
from privgeo_tasks.privacy.accounting import Mechanism

BOUNDS_WEIGHT = 0.03
VALUES_WEIGHT = 0.1  # more, since a category that is not found is lost, while a bound only clamps
MOST_FOR_DOMAINS = 0.3
MOST_THRESHOLD_DELTA = 1e-12  # this δ is the chance of publishing one person's value word for word


@dataclass(frozen=True)
class Share:
    name: str
    stage: str
    mechanism: Mechanism
    weight: float  # Laplace: its part of ε. Gaussian: its weight in the ρ that the Laplace shares leave.
    delta_weight: float = 0.0  # its weight in the additive δ


def domain_weights(contract: Contract) -> dict[str, float]:
    """For each column that declares no domain."""
    return {
        name: BOUNDS_WEIGHT if column.is_ordered else VALUES_WEIGHT
        for name, column in contract.columns.items()
        if not column.has_domain
    }


def split(contract: Contract) -> list[Share]:
    shares = []
    if contract.synthesizes:
        shares += [Share("size", "perturb", "laplace", 0.01), Share("tree", "perturb", "laplace", 0.02)]
        shares += [Share("cells", "perturb", "laplace", 0.35 if contract.columns else 0.8)]
    if contract.synthesizes and contract.areas:
        shares += [Share("areas", "perturb", "gaussian", 0.08)]
    if contract.geometry.method == "displace":
        shares += [Share("displacement", "perturb", "gaussian", 1.0)]
    domains = min(sum(domain_weights(contract).values()), MOST_FOR_DOMAINS)
    if domains:
        thresholds = any(not (column.has_domain or column.is_ordered) for column in contract.columns.values())
        shares += [Share("domains", "synthesize", "gaussian", domains, delta_weight=float(thresholds))]
    if contract.columns:
        shares += [Share("attributes", "synthesize", "gaussian", 0.95 - domains)]
    if contract.columns or contract.synthesizes:
        shares += [Share("scores", "score", "gaussian", 0.05)]
    return shares
