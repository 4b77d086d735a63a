"""Stage 3 for records that a code locates: count each area with noise, and give it that many rows."""

import math
from functools import partial

import numpy as np

from privgeo_tasks import checkpoints
from privgeo_tasks.common import partitions
from privgeo_tasks.common.arrays import Floats, Indices, Integers
from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.forecast.areas import expected_area_ks
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline.stages.perturb_tables import count_areas
from privgeo_tasks.scores.rulers import QUANTILES, X_AXIS, Y_AXIS
from privgeo_tasks.synthesis.area_counts import rounded
from privgeo_tasks.synthesis.whole_counts import Totals, curve_order
from privgeo_tasks.workspace.job import Job


def run(job: Job, ledger: Ledger) -> None:
    frame, area = checkpoints.FRAME.load(job), str(job.contract.source.area)
    totals = count_areas(Curator(job, ledger, "perturb"), frame)
    own = totals.pop(area)
    order = curve_order(frame, frame.anchors_m)
    counts = _fitted_to_other_layers(own.counts * Territory(frame).contains(*frame.anchors.T), totals, frame)
    ends = rounded(counts[order]).cumsum()
    rows = int(ends[-1])
    make = partial(_partition, frame.anchors_m, order, ends)
    checkpoints.LOCATIONS.save(job, math.ceil(rows / PARTITION_ROWS), make)

    expected = expected_area_ks(len(order), own.variance, rows)
    checkpoints.AXIS_DISTANCES.save(job, dict.fromkeys((X_AXIS, Y_AXIS), expected))
    west, south, east, north = frame.bounds_m
    x_m, y_m = frame.anchors_m[counts > 0].T
    checkpoints.AXIS_MARKS.save(job, {X_AXIS: _marks(x_m, west, east), Y_AXIS: _marks(y_m, south, north)})


def _fitted_to_other_layers(counts: Integers, totals: dict[str, Totals], frame: Frame) -> Floats:
    """Scale the counts to the totals of each other layer that a table counts by, such as the counties of tracts."""
    fitted = counts.astype(np.float64)
    for name, layer in totals.items():
        within = np.nan_to_num(frame.areas[name].codes(*frame.anchors_m.T), nan=len(layer.counts) - 1).astype(np.int64)
        fitted *= (layer.counts / np.maximum(np.bincount(within, fitted, len(layer.counts)), 1e-9))[within]
    return fitted


def _partition(anchors_m: Floats, order: Indices, ends: Integers, index: int) -> partitions.Columns:
    rows = np.arange(index * PARTITION_ROWS, min((index + 1) * PARTITION_ROWS, ends[-1]))
    codes = order[np.searchsorted(ends, rows, "right")]
    return {"x_m": anchors_m[codes, 0], "y_m": anchors_m[codes, 1], checkpoints.AREA_CODE: codes.astype(np.float64)}


def _marks(places_m: Floats, low_m: float, high_m: float) -> list[float]:
    """Where an axis is scored: its ends, and evenly among the areas that have rows."""
    inner = np.sort(places_m)[:: max(len(places_m) // QUANTILES, 1)]
    return list(np.unique([low_m, *inner, high_m]).tolist())
