"""Puts detail into a replicate that the release could have missed.

A release is smoother than its records, and has no trace of a link that was not measured. Nor has a rerun of it, so
their difference would be confidently small. How much is added follows from the certificate and the rows alone, and
nothing here knows the models.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from privgeo_tasks.columns import type_of
from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.contract import Contract
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.methods import method_of
from privgeo_tasks.release import geoparquet
from privgeo_tasks.reruns import tuning
from privgeo_tasks.reruns.published import Published
from privgeo_tasks.reruns.random_links import random_ranks, with_random_links
from privgeo_tasks.reruns.random_triples import resampled_rows
from privgeo_tasks.rules.mending import obey
from privgeo_tasks.rules.rulebook import Rulebook


def roughened(rows: pa.Table, release: Published, contract: Contract, rng: np.random.Generator) -> pa.Table:
    """Return the rows with random links, clusters and rare values. They still obey the contract's rules."""
    if not len(rows):
        return rows
    arrays = {name: rows[name].combine_chunks() for name in rows.column_names}
    certificate, keeps_features = release.certificate, method_of(contract).keeps_features
    if len(contract.columns) > 2:
        taken = resampled_rows(_values(arrays, contract), contract.columns, rng)
        arrays |= {name: arrays[name].take(taken) for name in (contract.columns if keeps_features else arrays)}
    xy_m = np.array(release.frame.to_metres(*wkb.centroids(arrays[geoparquet.GEOMETRY])))
    curve_keys = HilbertCurve.over(release.frame.bounds_m).keys(*xy_m)

    values = with_random_links(_values(arrays, contract), xy_m, certificate, contract, rng)
    if values and not (keeps_features or contract.destination):  # whose values belong with their size or length
        values = _clustered(values, contract, curve_keys, rng)
    for score in certificate["scores"]:
        if count := (column := contract.columns.get(score["subject"])) and column.category_count:
            _add_absent_categories(values[score["subject"]], count, score["sigma"], rng)
    values = obey(Rulebook.of(contract, release.window), values, rng)
    arrays |= {name: geoparquet.declared(values[name], column) for name, column in contract.columns.items()}

    for scale in (each["scale"] for each in certificate["measurements"] if each["name"] == "cells"):
        neighbours = _bunched(curve_keys, tuning.BUNCH_ROWS_PER_SCALE * scale, rng)
        arrays |= {name: arrays[name].take(neighbours) for name in (geoparquet.GEOMETRY, *contract.areas)}
    return pa.table(arrays, rows.schema)


def _values(arrays: Mapping[str, pa.Array], contract: Contract) -> dict[str, Floats]:
    return {name: type_of(column).from_arrow(arrays[name]) for name, column in contract.columns.items()}


def _add_absent_categories(codes: Floats, categories: int, sigma: float, rng: np.random.Generator) -> None:
    """Give a few rows, as many as noise of `sigma` could hide, the categories that no row has."""
    if len(absent := np.setdiff1d(np.arange(categories), codes)):
        chosen = rng.random(len(codes)) < abs(rng.normal(0, tuning.ABSENT_SIGMAS * sigma))
        codes[chosen] = rng.choice(absent, np.count_nonzero(chosen))


def _clustered(
    values: Mapping[str, Floats], contract: Contract, curve_keys: Indices, rng: np.random.Generator
) -> dict[str, Floats]:
    """Exchange whole rows of values between nearby places, so that like ones lie together as real ones do.

    In each short stretch of the curve, some rows are sorted by one column. No table of columns changes.
    """
    rows = np.argsort(curve_keys, kind="stable")
    stretches = (np.arange(len(rows)) + rng.integers(tuning.CLUSTER_ROWS)) // tuning.CLUSTER_ROWS
    sorted_by = rng.integers(len(values), size=stretches[-1] + 1).take(stretches)
    ranks = np.zeros(len(rows))
    for index, (name, column) in enumerate(contract.columns.items()):
        ranks[sorted_by == index] = random_ranks(values[name][rows[sorted_by == index]], column, rng)
    chosen = rng.random(len(rows)) < tuning.CLUSTER_SHARE
    taken = np.arange(len(rows))
    taken[rows[chosen]] = rows[chosen][np.argsort((stretches + ranks)[chosen])]
    return {name: each.take(taken) for name, each in values.items()}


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
