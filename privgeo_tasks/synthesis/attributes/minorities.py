"""A second count of short variables in which all but one value are rare, such as a flag that is seldom set."""

from collections.abc import Sequence
from dataclasses import replace

from privgeo_tasks.measurements.tables import NoisyTable, Oracle
from privgeo_tasks.synthesis.attributes import tuning

MOST_BINS = 8


def with_minorities_recounted(oracle: Oracle, histograms: Sequence[NoisyTable], size: int) -> list[NoisyTable]:
    """Return the histograms, with less noise in those whose minority it could have hidden."""
    doubtful = [each for each in histograms if _has_doubtful_minority(each, size)]
    most = tuning.MOST_FOR_MINORITIES / max(len(doubtful), 1)
    asked = [replace(each.query, portion=min(each.query.portion * tuning.RECOUNT_FACTOR, most)) for each in doubtful]
    again = {noisy.bins.variable: noisy for noisy in oracle.measure("minorities", asked)}
    return [each.averaged(again[each.bins.variable]) if each.bins.variable in again else each for each in histograms]


def _has_doubtful_minority(noisy: NoisyTable, size: int) -> bool:
    minority = noisy.noisy_sums.sum() - noisy.noisy_sums.max()
    return noisy.bins.size <= MOST_BINS and bool(minority < min(tuning.SMALL_GROUP_SIGMAS * noisy.sigma, size / 10))
