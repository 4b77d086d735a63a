"""Stage 3 of `synthesize`: measure where the records are, and draw new points from the noisy counts."""

import math
from functools import partial

import numpy as np

from privgeo_tasks import checkpoints
from privgeo_tasks.common import partitions
from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms import tree
from privgeo_tasks.confidential.mechanisms.areas import measure_areas
from privgeo_tasks.geo.border import Border
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements.cells import expected_ks
from privgeo_tasks.scores.rulers import X_AXIS, Y_AXIS
from privgeo_tasks.synthesis.points.base_measure import BaseMeasure
from privgeo_tasks.synthesis.points.counts import estimate_counts
from privgeo_tasks.synthesis.points.marks import axis_marks
from privgeo_tasks.synthesis.points.model import PointModel
from privgeo_tasks.workspace.job import Job


def run(job: Job, ledger: Ledger) -> None:
    frame = checkpoints.FRAME.load(job)
    curve, territory = HilbertCurve.over(frame.bounds_m), Territory(frame)
    border = Border.trace(curve, territory.edges_m(), territory.contains_m)
    base = BaseMeasure.land_area(border)

    curator = Curator(job, ledger, "perturb")
    size = tree.measure_size(curator)
    cells = tree.measure_cells(curator, curve, size, tree.measure_regions(curator, curve, size))
    areas = measure_areas(curator, list(frame.areas.values()))

    counts = estimate_counts(cells, size, base)
    model = PointModel.fit(cells, counts, border, base, areas)
    draw = partial(_draw_partition, model, curator.seed("points"))
    checkpoints.LOCATIONS.save(job, math.ceil(model.size / PARTITION_ROWS), draw)

    x_marks_m, y_marks_m, in_doubt = axis_marks(cells.edges, counts, border)
    distance = expected_ks(cells.scale, float(counts.sum()), len(counts), in_doubt)
    checkpoints.AXIS_DISTANCES.save(job, dict.fromkeys((X_AXIS, Y_AXIS), distance))
    checkpoints.AXIS_MARKS.save(job, {X_AXIS: x_marks_m.tolist(), Y_AXIS: y_marks_m.tolist()})


def _draw_partition(model: PointModel, seed: int, index: int) -> partitions.Columns:
    rows = range(model.size)[index * PARTITION_ROWS : (index + 1) * PARTITION_ROWS]
    x_m, y_m = model.draw(rows, np.random.default_rng([seed, index]))
    return {"x_m": x_m, "y_m": y_m}
