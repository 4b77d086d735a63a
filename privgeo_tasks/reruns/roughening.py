"""Puts detail into a replicate that the release could have missed.

A release is smoother than its records, and has no trace of a link that was not measured. Nor has a rerun of it, so
their difference would be confidently small. Here points are bunched at random, and some rows exchange values to make
links of random sign. How much follows from the certificate alone, and nothing here knows the models.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from privgeo_tasks.columns import type_of
from privgeo_tasks.common.arrays import Floats, Indices, Mask
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.release import contents, geoparquet
from privgeo_tasks.reruns import tuning
from privgeo_tasks.reruns.published import Published
from privgeo_tasks.rules.mending import obey
from privgeo_tasks.rules.rulebook import Rulebook

Certificate = Mapping[str, Any]


def roughened(rows: pa.Table, release: Published, contract: Contract, rng: np.random.Generator) -> pa.Table:
    """Return the rows with their points bunched and with random links. They still obey the contract's rules."""
    if not len(rows):
        return rows
    arrays = {name: rows[name].combine_chunks() for name in rows.column_names}
    xy_m = np.array(release.frame.to_metres(*wkb.centroids(arrays[geoparquet.GEOMETRY])))

    values = {name: type_of(column).from_arrow(arrays[name]) for name, column in contract.columns.items()}
    values = _with_random_links(values, _random_field(xy_m, rng), release.certificate, contract, rng)
    values = obey(Rulebook.of(contract, release.window), values, rng)
    arrays |= {name: geoparquet.declared(values[name], column) for name, column in contract.columns.items()}

    for scale in (each["scale"] for each in release.certificate["measurements"] if each["name"] == "cells"):
        keys = HilbertCurve.over(release.frame.bounds_m).keys(*xy_m)
        neighbours = _bunched(keys, tuning.BUNCH_ROWS_PER_SCALE * scale, rng)
        arrays |= {name: arrays[name].take(neighbours) for name in (geoparquet.GEOMETRY, *contract.areas)}
    return pa.table(arrays, rows.schema)


def _bunched(curve_keys: Indices, stretch_rows: float, rng: np.random.Generator) -> Indices:
    """For each row, a row nearby on the curve whose place it takes. Neighbours shift alike, which makes clumps.

    A place that holds more than a stretch of rows, such as a station, was counted by itself and is left alone.
    """
    _, place, crowds = np.unique(curve_keys, return_inverse=True, return_counts=True)
    order = np.argsort(curve_keys)
    order = order[crowds[place[order]] <= stretch_rows]
    ranks, knots = np.arange(len(order)), np.arange(-rng.random() * stretch_rows, len(order) + 1, stretch_rows)
    shifts = np.interp(ranks, knots, rng.normal(0, tuning.BUNCH_SHIFT * stretch_rows, len(knots)))
    neighbours = np.arange(len(curve_keys))
    neighbours[order] = order.take(np.rint(ranks + shifts).astype(np.intp), mode="clip")
    return neighbours


def _with_random_links(
    values: Mapping[str, Floats], field: Floats, certificate: Certificate, contract: Contract, rng: np.random.Generator
) -> dict[str, Floats]:
    """Link all columns faintly to one field, and so to each other. Links known to be missing are made strong."""
    linked, columns = dict(values), contract.columns

    def ranks(name: str) -> Floats:
        return _random_ranks(linked[name], columns[name], rng) if name in columns else field

    def link(name: str, pattern: Floats, chosen: Mask) -> None:
        """Exchange the chosen rows' values until they rise with the pattern. The column's distribution stays."""
        rows, exchanged = np.flatnonzero(chosen), linked[name].copy()
        exchanged[rows[np.argsort(pattern[rows])]] = linked[name][rows[np.argsort(ranks(name)[rows])]]
        linked[name] = exchanged

    error, sigma = _pair_score(certificate)
    share = tuning.SHARE_PER_SIGMA * sigma + tuning.SHARE_PER_PAIR_ERROR * max(error - 2 * sigma, 0)
    are_lost = contents.LINKS_LOST in certificate.get("warnings", ())
    chosen = rng.random(len(field)) < (tuning.MOST_SHARE if are_lost else min(share, tuning.MOST_SHARE))
    for name in columns:
        link(name, field, chosen)
    for *pair, variation in certificate.get("unmeasured_links", ()):
        name, other = sorted(rng.permutation(pair).tolist(), key=lambda name: name not in columns)
        if name in columns:
            link(name, ranks(other), rng.random(len(field)) < tuning.SHARE_PER_VARIATION * (variation - sigma))
    for name in contract.independent:
        link(name, sum((ranks(other) for other in columns if other != name), field), np.ones(len(field), bool))
    return linked


def _pair_score(certificate: Certificate) -> tuple[float, float]:
    """The noisy error of the tables of pairs of columns, and its sigma. With one column, its own sigma stands in."""
    for score in certificate["spatial_scores"]:
        if score["statistic"] == "pair_error":
            return score["noisy_distance"], score["sigma"]
    return 0, max((score["sigma"] for score in certificate["scores"]), default=0)


def _random_ranks(values: Floats, column: Column, rng: np.random.Generator) -> Floats:
    """Each row's rank, from 0 to 1, with numbers in a random direction and categories in a random order."""
    levels, level = np.unique(values, return_inverse=True)
    return _ranks(level * rng.choice([-1, 1]) if column.is_ordered else rng.permutation(len(levels))[level], rng)


def _random_field(xy_m: Floats, rng: np.random.Generator) -> Floats:
    """Each position's rank, from 0 to 1, in a sum of random waves, both long and short."""
    lengths_m = max(float(xy_m.std(axis=1).max()), 1) * np.array(tuning.WAVE_LENGTHS)
    turns = (rng.normal(0, 1 / length_m, 2) @ xy_m + rng.random() for length_m in lengths_m)
    return _ranks(sum((np.sin(2 * np.pi * each) for each in turns), np.zeros(xy_m.shape[1])), rng)


def _ranks(keys: Floats | Indices, rng: np.random.Generator) -> Floats:
    """Each key's rank, from 0 to 1, with ties broken at random."""
    return np.argsort(np.lexsort((rng.random(len(keys)), keys))) / len(keys)
