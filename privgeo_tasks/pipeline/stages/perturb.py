"""Stage 3 of `synthesize`: measure where the records are, and draw new points from the noisy counts."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from privgeo_tasks import checkpoints
from privgeo_tasks.common import partitions
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms import tree
from privgeo_tasks.confidential.mechanisms.junctions import measure_junctions
from privgeo_tasks.confidential.mechanisms.locations import OWN, Location
from privgeo_tasks.geo.border import Border
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.geo.place_layer import PlaceLayer
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements.cells import NoisyCells, NoisySize, expected_ks
from privgeo_tasks.pipeline.stages.perturb_tables import count_points_by_area
from privgeo_tasks.scores.rulers import X_AXIS, Y_AXIS
from privgeo_tasks.synthesis.points.base_measure import BaseMeasure, SiteMeasure
from privgeo_tasks.synthesis.points.counts import estimate_counts
from privgeo_tasks.synthesis.points.marks import axis_marks, site_marks
from privgeo_tasks.synthesis.points.model import PointModel
from privgeo_tasks.synthesis.points.on_layer import fit_on_layer
from privgeo_tasks.workspace.job import Job


@dataclass(frozen=True)
class FittedPoints:
    """The model of one location, and what its scores need to know."""

    model: PointModel
    x_marks_m: Floats  # where each axis is scored
    y_marks_m: Floats
    expected_ks: float


def run(job: Job, ledger: Ledger) -> None:
    frame, curator = checkpoints.FRAME.load(job), Curator(job, ledger, "perturb")
    points = fit_points(curator, frame, tree.measure_size(curator))
    draw = partial(_draw_partition, points.model, curator.seed("points"))
    checkpoints.LOCATIONS.save(job, math.ceil(points.model.size / PARTITION_ROWS), draw)
    checkpoints.AXIS_DISTANCES.save(job, dict.fromkeys((X_AXIS, Y_AXIS), points.expected_ks))
    checkpoints.AXIS_MARKS.save(job, {X_AXIS: points.x_marks_m.tolist(), Y_AXIS: points.y_marks_m.tolist()})


def fit_points(curator: Curator, frame: Frame, size: NoisySize, location: Location = OWN) -> FittedPoints:
    """Measure one location of the records, on its `tree` and `cells` charges, and fit a density to the answers."""
    if frame.place_on:
        return _fit_on_layer(curator, frame, frame.place_on, size, location)
    curve, territory = HilbertCurve.over(frame.bounds_m), Territory(frame)
    border = Border.trace(curve, territory.edges_m(), territory.contains_m)
    base = BaseMeasure.land_area(border)

    cells = tree.measure_cells(curator, curve, size, tree.measure_regions(curator, curve, size, location), location)
    areas = count_points_by_area(curator, frame) if location is OWN else []

    counts = estimate_counts(cells, size, base)
    model = PointModel.fit(cells, counts, border, base, areas)
    return _with_marks(model, cells, counts, *axis_marks(cells.edges, counts, border))


def _fit_on_layer(
    curator: Curator, frame: Frame, layer: PlaceLayer, size: NoisySize, location: Location
) -> FittedPoints:
    """Do as `fit_points` for records that ingestion has moved to a layer's sites."""
    curve = HilbertCurve.over(frame.bounds_m)
    base, junction_keys = SiteMeasure.of(curve, layer), layer.keys[layer.is_junction]

    regions = tree.measure_regions(curator, curve, size, location)
    junctions = measure_junctions(curator, curve, junction_keys, size, location) if len(junction_keys) else None
    cells = tree.measure_cells(curator, curve, size, regions, location, 1 - junctions.portion if junctions else 1)
    areas = count_points_by_area(curator, frame) if location is OWN else []

    counts = estimate_counts(cells, size, base)
    model = fit_on_layer(cells, counts, layer, base, junctions, areas)
    return _with_marks(model, cells, counts, *site_marks(cells.edges, counts, base))


def _with_marks(
    model: PointModel, cells: NoisyCells, counts: Floats, x_marks_m: Floats, y_marks_m: Floats, in_doubt: float
) -> FittedPoints:
    distance = expected_ks(cells.scale, float(counts.sum()), len(counts), in_doubt)
    return FittedPoints(model, x_marks_m, y_marks_m, distance)


def _draw_partition(model: PointModel, seed: int, index: int) -> partitions.Columns:
    rows = range(model.size)[index * PARTITION_ROWS : (index + 1) * PARTITION_ROWS]
    x_m, y_m = model.draw(rows, np.random.default_rng([seed, index]))
    return {"x_m": x_m, "y_m": y_m}
