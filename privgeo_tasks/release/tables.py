"""The release's tables of counts, as CSV files, and what its certificate says of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from privgeo_tasks.checkpoints.tables import load_tables
from privgeo_tasks.columns import type_of
from privgeo_tasks.common import files
from privgeo_tasks.common.arrays import Integers, Mask
from privgeo_tasks.contract.areas import table_file
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.measurements.count_tables import CountTable, NoisyCounts
from privgeo_tasks.methods.coded import POINT_NOTE
from privgeo_tasks.release.exports.delimited import inert
from privgeo_tasks.workspace.job import Job

RATES_PER = 1000
RATE_DECIMALS = 4


class Reach(NamedTuple):
    """For each area of a layer, whether its records were counted."""

    is_counted: Mask  # if not, it has no line, since a count of 0 would be false
    is_cut: Mask  # by the extent. It then has no rate, since its population is that of the whole


def write_tables(job: Job, frame: Frame, folder: Path) -> None:
    """Write each of the contract's tables into a release's folder."""
    reaches = _reaches(job, frame)
    for measured, counts in load_tables(job, frame):
        with files.atomic(folder / table_file(measured.table.keys)) as draft:
            csv.write_csv(_rows(measured, counts, frame, reaches), draft)


def certified(job: Job, frame: Frame) -> dict[str, Any]:
    """Return the certificate's entries on codes and on tables. A release with neither has none."""
    entries: dict[str, Any] = {}
    if area := job.contract.source.area:
        entries["located_by"] = {"area": area, "areas": len(frame.anchors), "note": POINT_NOTE}
    if job.contract.tables:
        reaches = _reaches(job, frame)
        entries["tables"] = [_entry(measured.table, frame, reaches) for measured, _ in load_tables(job, frame)]
    return entries


def _entry(table: CountTable, frame: Frame, reaches: Mapping[str, Reach]) -> dict[str, Any]:
    return {
        "file": table_file(table.keys),
        "keys": list(table.keys),
        "cells": len(_listed_cells(table, reaches)[0]),
        "noise": table.noise.mechanism,
        "scale": table.noise.scale,
        "margin": table.noise.margin,
        "coverage": round(table.noise.coverage, 4),
        "rates_per": RATES_PER if _populated_area(table, frame) else None,
    }


def _rows(measured: NoisyCounts, counts: Integers, frame: Frame, reaches: Mapping[str, Reach]) -> pa.Table:
    table = measured.table
    cells = dict(zip(table.keys, _listed_cells(table, reaches), strict=True))
    columns = {}
    for key, positions in cells.items():
        labels = type_of(table.columns[key]).to_arrow(table.values(key))
        columns[key] = (inert(labels) if pa.types.is_string(labels.type) else labels).take(positions)
    count, low, high = (figure[tuple(cells.values())] for figure in (counts, measured.low(counts), measured.high))
    columns |= {"count": count, "low": low, "high": high}
    if area := _populated_area(table, frame):
        population = np.array(frame.areas[area].populations, np.float64)[cells[area]]
        has_rate = (population > 0) & ~reaches[area].is_cut[cells[area]]
        per_record, steps = RATES_PER / np.where(has_rate, population, np.nan), 10**RATE_DECIMALS
        figures = {
            "population": population,
            "rate": np.rint(count * per_record * steps) / steps,
            "rate_low": np.floor(low * per_record * steps) / steps,
            "rate_high": np.ceil(high * per_record * steps) / steps,
        }
        columns |= {name: pa.array(figure, from_pandas=True) for name, figure in figures.items()}
    return pa.table(list(columns.values()), inert(pa.array(columns)).to_pylist())


def _listed_cells(table: CountTable, reaches: Mapping[str, Reach]) -> list[Integers]:
    """Return each listed combination's position along each axis. Records that lie in no area are not listed."""
    sizes = zip(table.keys, table.shape, strict=True)
    axes = [np.flatnonzero(reaches[key].is_counted) if key in reaches else np.arange(size) for key, size in sizes]
    return [positions.ravel() for positions in np.meshgrid(*axes, indexing="ij")]


def _reaches(job: Job, frame: Frame) -> dict[str, Reach]:
    """Return how far the release covers each layer that a table is by. A code is inside or outside as a whole."""
    territory, layers = Territory(frame), {name: frame.areas[name] for name in job.contract.tabled_areas}
    return {
        name: Reach(territory.contains(*layer.anchors.T), np.zeros(len(layer.values), bool))
        if layer.locates_records
        else Reach(*territory.overlap(layer))
        for name, layer in layers.items()
    }


def _populated_area(table: CountTable, frame: Frame) -> str | None:
    """Return the key whose population the table's rates are of. Where two layers cross, no population is known."""
    areas = [key for key in table.keys if key in frame.areas]
    return areas[0] if len(areas) == 1 and frame.areas[areas[0]].populations else None
