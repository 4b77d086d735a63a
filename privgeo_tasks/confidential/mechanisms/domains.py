"""Categories and bounds that the contract leaves out, found with noise.

Neighbours: one privacy unit of up to m records is added or removed, or one feature's attributes change. Either
way a histogram moves by at most `count_sensitivity` in L2, and its counts get discrete Gaussian noise.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts
from privgeo_tasks.confidential.curator import Curator, Question
from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.columns import MAX_CATEGORIES
from privgeo_tasks.measurements import domains
from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.privacy import shares
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import Measurement, count_sensitivity

CHARGE = "domains"
ROUND_DOWN = 1 - 1e-12  # equal parts of δ must not add up to a hair over it


def find_domains(curator: Curator) -> dict[str, domains.Found]:
    """Find the categories or bounds of each column that declares none."""
    columns = curator.contract.columns
    asked = declare(curator.contract, curator.charges)
    ordered = {name: measurement for name, measurement in asked.items() if columns[name].is_ordered}
    found = _find_bounds(curator, ordered) if ordered else {}
    for name in sorted(asked.keys() - ordered.keys()):
        found[name] = domains.with_values(columns[name], _find_values(curator, name, asked[name]))
    return found


def declare(contract: Contract, charges: Mapping[str, Charge]) -> dict[str, Measurement]:
    """The measurement that finds the domain of each column that declares none."""
    weights, asked = shares.domain_weights(contract), {}
    category_columns = sum(not contract.columns[name].is_ordered for name in weights)
    for name, weight in weights.items():
        portion, sensitivity = weight / sum(weights.values()), count_sensitivity(contract, charges[CHARGE])
        if contract.columns[name].is_ordered:
            asked[name] = Measurement(f"bounds of {name}", CHARGE, portion, sensitivity)
        else:
            delta = min(charges[CHARGE].delta, shares.MOST_THRESHOLD_DELTA) * ROUND_DOWN / category_columns
            asked[name] = Measurement(f"values of {name}", CHARGE, portion, sensitivity, delta)
    return asked


def value_threshold(sigma: float, max_records: int, delta: float) -> int:
    """The noisy count that a category needs to be published.

    A unit that alone holds some values holds at most m of them, at most m times each. The discrete Gaussian's tail
    from t + 1 is under the continuous one's from t (Canonne, Kamath and Steinke 2020, Proposition 25), so the chance
    that any of them reaches the threshold is under δ. All other values exist in both neighbours.
    """
    return max_records + 1 + math.ceil(-sigma * NormalDist().inv_cdf(delta / max_records))


def common_values(
    values: pa.Array, exact_counts: Counts, draw: Callable[[Counts], Counts], threshold: int
) -> list[str]:
    """The values whose noisy count reaches the threshold, sorted. Nothing else about the column leaves.

    Each spelling is counted and must pass by itself. Of those that differ only in letter case, the one with the
    highest noisy count stands for all, which is post-processing.
    """
    noisy_counts = exact_counts + draw(np.arange(len(exact_counts)))
    passed = np.flatnonzero(noisy_counts >= threshold)
    commonest = passed[np.argsort(-noisy_counts[passed], kind="stable")[: MAX_CATEGORIES - 1]]
    spellings = values.take(commonest[::-1])
    return sorted(dict(zip(pc.utf8_lower(spellings).to_pylist(), spellings.to_pylist(), strict=True)).values())


def _find_values(curator: Curator, name: str, measurement: Measurement) -> list[str]:
    values, exact_counts = curator.count_texts(name)
    (noise,) = curator.noise([Question(measurement, exact_counts)])
    threshold = value_threshold(noise.scale, curator.contract.privacy.max_records, measurement.delta)
    return common_values(values, exact_counts, noise.at, threshold)


def _find_bounds(curator: Curator, asked: Mapping[str, Measurement]) -> dict[str, domains.Found]:
    """Find each column's bounds from a noisy histogram of its magnitudes."""
    columns, found = {name: curator.contract.columns[name] for name in asked}, {}
    all_bins = [domains.unbounded_bins(name, column) for name, column in columns.items()]
    exact_counts = curator.total(partial(_count_bins, all_bins), columns)
    answers = curator.answer(list(map(Question, asked.values(), exact_counts)))
    for name, bins, answer in zip(asked, all_bins, answers, strict=True):
        noisy_counts = answer.astype(float)
        occupied = domains.occupied_bins(bins, noisy_counts, curator.scale(asked[name]))
        found[name] = domains.with_bounds(columns[name], bins, noisy_counts, occupied)
    return found


def _count_bins(all_bins: Sequence[Bins], records: Records) -> list[Counts]:
    return [bins.count(records) for bins in all_bins]
