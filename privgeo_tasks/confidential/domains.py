"""Categories and bounds that the contract leaves out, found with noise.

Neighbours: one privacy unit of up to m records is added or removed, or one feature's attributes change. Either
way a histogram moves by at most `count_sensitivity` in L2, and its counts get discrete Gaussian noise.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks import parallel
from privgeo_tasks.confidential.curator import Counts, Curator, Question
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.columns import MAX_CATEGORIES
from privgeo_tasks.measurements import domains
from privgeo_tasks.measurements.records import Floats, Records
from privgeo_tasks.privacy import shares
from privgeo_tasks.privacy.measurement import Measurement

CHARGE = "domains"
ROUND_DOWN = 1 - 1e-12  # equal parts of δ must not add up to a hair over it


def find_domains(curator: Curator) -> dict[str, domains.Found]:
    weights = shares.domain_weights(curator.contract)
    columns = {name: curator.contract.columns[name] for name in weights}
    portions = {name: weight / sum(weights.values()) for name, weight in weights.items()}
    ordered = {name: column for name, column in columns.items() if column.is_ordered}
    found = _find_bounds(curator, ordered, portions) if ordered else {}
    for name in sorted(columns.keys() - ordered.keys()):
        delta = curator.charges[CHARGE].delta * ROUND_DOWN / (len(columns) - len(ordered))
        measurement = Measurement(f"values of {name}", CHARGE, portions[name], curator.count_sensitivity(CHARGE), delta)
        found[name] = domains.with_values(columns[name], _find_values(curator, name, measurement))
    return found


def value_threshold(sigma: float, max_records: int, delta: float) -> int:
    """A unit that alone holds some values holds at most m of them, at most m times each. The discrete Gaussian's
    tail from t + 1 is under the continuous one's from t (Canonne, Kamath and Steinke 2020, Proposition 25), so
    the chance that any of them reaches the threshold is under δ. All other values exist in both neighbours."""
    return max_records + 1 + math.ceil(-sigma * NormalDist().inv_cdf(delta / max_records))


def common_values(
    values: pa.Array, exact_counts: Counts, draw: Callable[[Counts], Counts], threshold: int
) -> list[str]:
    """The values whose noisy count reaches the threshold, sorted. Nothing else about the column leaves."""
    noisy_counts = exact_counts + draw(np.arange(len(exact_counts)))
    passed = np.flatnonzero(noisy_counts >= threshold)
    commonest = passed[np.argsort(-noisy_counts[passed], kind="stable")[: MAX_CATEGORIES - 1]]
    return sorted(values.take(commonest).to_pylist())


def _find_values(curator: Curator, name: str, measurement: Measurement) -> list[str]:
    counted = parallel.each(partial(_count_values, curator.snapshot, name), range(curator.snapshot.parts))
    totals = pa.concat_tables(counted).group_by("values").aggregate([("counts", "sum")]).sort_by("values")
    exact_counts = totals["counts_sum"].to_numpy()
    (noise,) = curator.noise([Question(measurement, exact_counts)])
    threshold = value_threshold(noise.scale, curator.contract.privacy.max_records, measurement.delta)
    return common_values(totals["values"], exact_counts, noise.at, threshold)


def _count_values(snapshot: Snapshot, name: str, part: int) -> pa.Table:
    return pa.Table.from_struct_array(pc.value_counts(snapshot.texts(part, name).drop_null().cast(pa.large_string())))


def _find_bounds(curator: Curator, columns: dict[str, Column], portions: dict[str, float]) -> dict[str, domains.Found]:
    edges = {name: domains.bucket_edges(column) for name, column in columns.items()}
    sensitivity = curator.count_sensitivity(CHARGE)
    asked = [Measurement(f"bounds of {name}", CHARGE, portions[name], sensitivity) for name in columns]
    noisy = curator.answer(list(map(Question, asked, curator.total(partial(_count_buckets, edges), columns))))
    return {
        name: domains.with_bounds(column, noisy_counts, curator.scale(measurement))
        for (name, column), noisy_counts, measurement in zip(columns.items(), noisy, asked, strict=True)
    }


def _count_buckets(edges: dict[str, Floats], records: Records) -> Sequence[Counts]:
    return [domains.count_buckets(edges[name], records.values[name]) for name in edges]
