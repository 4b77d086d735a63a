"""Puts dependence into a replicate that the release could have missed.

A release has no trace of a link that was not measured, and nor has a rerun of it, so their difference would be
confidently small. Here some rows exchange values until they follow a random pattern. That makes links of random sign,
and leaves each column's distribution as it was. It reads only the certificate, and knows nothing of the model.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from privgeo_tasks.columns import type_of
from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.geo import wkb
from privgeo_tasks.release import contents, geoparquet
from privgeo_tasks.reruns import tuning
from privgeo_tasks.reruns.published import Published
from privgeo_tasks.rules.mending import obey
from privgeo_tasks.rules.rulebook import Rulebook


def roughened(rows: pa.Table, release: Published, contract: Contract, rng: np.random.Generator) -> pa.Table:
    """Return the rows with random links among their columns and to place. They still obey the contract's rules."""
    columns, count = contract.columns, len(rows)
    if not (columns and count):
        return rows
    values = {name: type_of(column).from_arrow(rows[name].combine_chunks()) for name, column in columns.items()}
    field = _random_field(
        np.array(release.frame.to_metres(*wkb.centroids(rows[geoparquet.GEOMETRY].combine_chunks()))), rng
    )

    def link(name: str, pattern: Floats, chosen: Mask) -> None:
        values[name] = _sorted_along(values[name], _ranks(values[name], columns[name], rng), pattern, chosen)

    for first, second, variation in release.certificate.get("unmeasured_links", []):
        name, other = (first, second) if first in columns else (second, first)
        if name in columns:
            pattern = _ranks(values[other], columns[other], rng) if other in columns else field
            link(name, pattern, rng.random(count) < tuning.SHARE_PER_VARIATION * variation)
    chosen = rng.random(count) < unmeasured_share(release.certificate)
    for name in columns:
        link(name, field, chosen)
    for name in contract.independent:
        others = [_ranks(values[other], columns[other], rng) for other in columns if other != name]
        link(name, np.sum([field, *others], axis=0), np.ones(count, bool))

    values = obey(Rulebook.of(contract, release.window), values, rng)
    for name, column in columns.items():
        position = rows.schema.get_field_index(name)
        rows = rows.set_column(position, rows.field(position), geoparquet.declared(values[name], column))
    return rows


def unmeasured_share(certificate: Mapping[str, Any]) -> float:
    """The share of rows whose links may be wrong, going by the noisy score of pairs of columns."""
    if contents.LINKS_LOST in certificate.get("warnings", ()):
        return tuning.MOST_SHARE
    scores = [score for score in certificate["spatial_scores"] if score["statistic"] == "pair_error"]
    error = max((max(score["noisy_distance"], score["sigma"]) for score in scores), default=0)
    return float(min(tuning.LEAST_SHARE + tuning.SHARE_PER_PAIR_ERROR * error, tuning.MOST_SHARE))


def _sorted_along(values: Floats, ranks: Floats, pattern: Floats, chosen: Mask) -> Floats:
    """Exchange the chosen rows' values among them, so that their ranks rise with the pattern."""
    rows, exchanged = np.flatnonzero(chosen), values.copy()
    exchanged[rows[np.argsort(pattern[rows])]] = values[rows[np.argsort(ranks[rows])]]
    return exchanged


def _ranks(values: Floats, column: Column, rng: np.random.Generator) -> Floats:
    """Each row's rank, from 0 to 1, with numbers in a random direction and categories in a random order."""
    levels, level = np.unique(values, return_inverse=True)
    keys = level * rng.choice([-1, 1]) if column.is_ordered else rng.permutation(len(levels))[level]
    return _as_ranks(keys + rng.random(len(values)))


def _random_field(xy_m: Floats, rng: np.random.Generator) -> Floats:
    """Each position's rank, from 0 to 1, in a sum of waves that run from the rows' whole width down to local ones."""
    lengths_m = 4 * max(float(xy_m.std(axis=1).max()), 1.0) / 2 ** np.linspace(-1, 4, tuning.WAVES)
    waves = (np.sin(rng.normal(0, np.pi / each_m, 2) @ xy_m + rng.uniform(0, 2 * np.pi)) for each_m in lengths_m)
    return _as_ranks(np.sum(list(waves), axis=0) + rng.normal(0, 1e-6, xy_m.shape[1]))


def _as_ranks(keys: Floats) -> Floats:
    return np.argsort(np.argsort(keys)) / len(keys)
