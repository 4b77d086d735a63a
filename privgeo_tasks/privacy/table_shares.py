"""The share of the budget that published tables take, and the kind of noise that suits their number."""

from dataclasses import replace

from privgeo_tasks.contract import Contract
from privgeo_tasks.methods.coded import SHARE_WITHOUT_COLUMNS
from privgeo_tasks.methods.method import Share
from privgeo_tasks.privacy import accounting

CHARGE = "tables"

# Parts of ε, chosen by hand.
FIRST_TABLE, EACH_FURTHER_TABLE, MOST_BESIDE_COLUMNS = 0.35, 0.15, 0.6
WITHOUT_AREAS = 0.5  # of that, where no table is by area, since the cells are then few and large
BESIDE_POINTS_ALONE = 0.88  # with no columns, the tables are what the release is for
MOST_OF_REST = 1 / 3  # for any one other Laplace charge


def with_tables(contract: Contract, others: list[Share]) -> list[Share]:
    """Return the shares with one more for the tables, for which the others make room."""
    count = len(contract.tables)
    if contract.columns or contract.destination:
        part = min(FIRST_TABLE + EACH_FURTHER_TABLE * (count - 1), MOST_BESIDE_COLUMNS)
        part *= 1 if contract.tabled_areas else WITHOUT_AREAS
    else:
        part = BESIDE_POINTS_ALONE if any(share.mechanism == "laplace" for share in others) else SHARE_WITHOUT_COLUMNS
    others = [
        replace(share, weight=min(share.weight, MOST_OF_REST * (1 - part))) if share.mechanism == "laplace" else share
        for share in others
    ]
    # ρ grows as the square of ε, so either kind of noise leaves the others about this much of it.
    free = 1 - sum(share.weight for share in others if share.mechanism == "laplace")
    rho_left = (1 - part / free) ** 2
    epsilon, delta = contract.privacy.epsilon, contract.privacy.delta
    rho = free**2 * max(accounting.capacity(epsilon, delta, order) / order for order in accounting.ORDERS)
    laplace_variance, gaussian_variance = 2 * (count / (part * epsilon)) ** 2, count / (2 * rho * (1 - rho_left))
    if laplace_variance <= gaussian_variance:
        return [*others, Share(CHARGE, "perturb", "laplace", part)]
    weight = sum(share.weight for share in others if share.mechanism == "gaussian") * (1 - rho_left) / rho_left
    return [*others, Share(CHARGE, "perturb", "gaussian", weight)]
