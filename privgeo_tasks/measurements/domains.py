"""From noisy answers to the domain of a column that declares none."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from privgeo_tasks.contract import Column
from privgeo_tasks.measurements.curve import Integers
from privgeo_tasks.measurements.records import Floats

POOLED_VALUE = "other"
FALSE_BUCKETS = 1e-3  # the chance that noise alone stretches the bounds
NEIGHBOUR_SIGMAS = 2  # enough for a bucket next to one that holds records
EXPONENTS = {"number": (-40, 100), "integer": (0, 53), "date": (0, 19), "datetime": (0, 35)}


@dataclass(frozen=True)
class Found:
    column: Column  # with a domain
    is_empty: bool  # nothing stood out of the noise, so the domain says nothing about the records


def with_values(column: Column, common: list[str]) -> Found:
    values = (*(value for value in common if value != POOLED_VALUE), POOLED_VALUE)
    return Found(column.model_copy(update={"values": values}), is_empty=not common)


def bucket_edges(column: Column) -> Floats:
    """Zero, and signed powers of two."""
    least, most = EXPONENTS[column.type]
    powers = 2.0 ** np.arange(least, most + 1)
    return np.concatenate([-powers[::-1], [0], powers])


def count_buckets(edges: Floats, values: Floats) -> Integers:
    """A value beyond the edges counts in the nearest bucket, and a missing one in none."""
    return np.histogram(values.clip(edges[0], edges[-1]), edges)[0].astype(np.int64)


def with_bounds(column: Column, noisy_counts: Integers, sigma: float) -> Found:
    edges = bucket_edges(column)
    clear = np.flatnonzero(noisy_counts > 1 - sigma * NormalDist().inv_cdf(FALSE_BUCKETS / len(noisy_counts)))
    if not len(clear):
        return Found(column.model_copy(update={"bounds": (0.0, 1.0)}), is_empty=True)
    faint = np.flatnonzero(np.concatenate([[True], noisy_counts <= NEIGHBOUR_SIGMAS * sigma, [True]])) - 1
    first, last = faint[faint < clear[0]].max() + 1, faint[faint > clear[-1]].min() - 1
    # Small values are spread over many buckets, none of which need stand out. Reaching to zero keeps them.
    low, high = float(edges[first]), float(edges[last + 1])
    bounds = (low, high) if column.type in ("date", "datetime") else (min(low, 0.0), max(high, 0.0))
    return Found(column.model_copy(update={"bounds": bounds}), is_empty=False)
