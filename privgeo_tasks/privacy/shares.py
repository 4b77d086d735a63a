"""How a release's budget is split. It follows from the contract alone, with weights that were chosen by hand."""

from privgeo_tasks.contract import Contract
from privgeo_tasks.methods import method_of
from privgeo_tasks.methods.method import Share
from privgeo_tasks.privacy.table_shares import with_tables

BOUNDS_WEIGHT = 0.03
VALUES_WEIGHT = 0.1  # more, since a category that is not found is lost, while a bound only clamps
MOST_FOR_DOMAINS = 0.3
SCORES_SHARE = 0.05
MOST_THRESHOLD_DELTA = 1e-12  # this δ is the chance of publishing one person's value word for word


def domain_weights(contract: Contract) -> dict[str, float]:
    """The weight in the budget of each column that declares no domain."""
    return {
        name: BOUNDS_WEIGHT if column.is_ordered else VALUES_WEIGHT
        for name, column in contract.columns.items()
        if not column.has_domain
    }


def split(contract: Contract) -> list[Share]:
    """The share of each charge that a release of this contract makes."""
    method = method_of(contract)
    shares = method.location_shares()
    domains = min(sum(domain_weights(contract).values()), MOST_FOR_DOMAINS)
    if domains:
        thresholds = any(not (column.has_domain or column.is_ordered) for column in contract.columns.values())
        shares += [Share("domains", "synthesize", "gaussian", domains, delta_weight=float(thresholds))]
    if contract.columns:
        shares += [Share("attributes", "synthesize", "gaussian", 1 - SCORES_SHARE - domains)]
    if contract.columns or method.scores_locations:
        shares += [Share("scores", "score", "gaussian", SCORES_SHARE)]
    return with_tables(contract, shares) if contract.tables else shares
