"""A second count of categories in which all but one value are rare, where the contract asks for their links."""

import math
from collections.abc import Sequence
from dataclasses import replace

from privgeo_tasks.contract import Contract
from privgeo_tasks.measurements.search import histogram
from privgeo_tasks.measurements.tables import NoisyTable, Oracle
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.marginals import Marginal

MOST_BINS = 8


def recount_minorities(oracle: Oracle, contract: Contract, marginals: Sequence[Marginal], size: int) -> list[Marginal]:
    """Return the marginals, with doubtful minorities counted again. No link can save a group that is lost."""
    kept = {name for group in contract.keep for name in group}
    doubtful = [
        each
        for each in marginals
        if _has_doubtful_minority(each)
        and (contract.target or each.bins.variable.column in kept)
        and each.bins.variable.column not in contract.independent
    ]
    # A quarter of the noise is enough.
    portions = [
        min((4 * oracle.sigma / size / each.sigma) ** 2, tuning.MOST_FOR_MINORITIES / len(doubtful))
        for each in doubtful
    ]
    answers = oracle.measure("minorities", [*map(histogram, (each.bins for each in doubtful), portions)])
    again = {noisy.bins.variable: noisy for noisy in answers}
    return [
        _combined(each, again[each.bins.variable], size) if each.bins.variable in again else each for each in marginals
    ]


def _has_doubtful_minority(marginal: Marginal) -> bool:
    is_plain = marginal.measured is not None and len(marginal.measured.noisy_sums) == marginal.bins.size <= MOST_BINS
    return is_plain and bool(1 - marginal.shares.max() < tuning.SMALL_GROUP_SIGMAS * marginal.sigma)


def _combined(marginal: Marginal, noisy: NoisyTable, size: int) -> Marginal:
    """Average two estimates by their precisions. No value that the first one had is lost."""
    trust = marginal.sigma**2 / (marginal.sigma**2 + (noisy.sigma / size) ** 2)
    shares = (1 - trust) * marginal.shares + trust * (noisy.noisy_sums / size).clip(0) * (marginal.shares > 0)
    return replace(marginal, shares=shares / shares.sum(), sigma=marginal.sigma * math.sqrt(1 - trust))
