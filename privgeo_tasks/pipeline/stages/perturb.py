"""Stage 3: locations."""

import math
from functools import partial

import numpy as np

from privgeo_tasks import checkpoints
from privgeo_tasks.common import partitions
from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms import tree
from privgeo_tasks.confidential.mechanisms.areas import measure_areas
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.scores.rulers import X_AXIS, Y_AXIS
from privgeo_tasks.synthesis.points import Land, PointModel
from privgeo_tasks.workspace.job import Job


def run(job: Job, ledger: Ledger) -> None:
    frame = checkpoints.FRAME.load(job)
    curve = HilbertCurve.over(frame.bounds_m)
    land = Land.of(curve, frame.outline_m(), frame.can_release_m)

    curator = Curator(job, ledger, "perturb")
    size = tree.measure_size(curator)
    cells = tree.measure_cells(curator, curve, size, tree.measure_regions(curator, curve, size))
    areas = measure_areas(curator, list(frame.areas.values()))

    model = PointModel.fit(cells, size, land, areas)
    draw = partial(_draw_partition, model, curator.seed("points"))
    checkpoints.LOCATIONS.save(job, math.ceil(model.size / PARTITION_ROWS), draw)
    checkpoints.AXIS_DISTANCES.save(job, dict.fromkeys((X_AXIS, Y_AXIS), model.expected_ks))
    checkpoints.AXIS_MARKS.save(job, {X_AXIS: model.marks_m[0].tolist(), Y_AXIS: model.marks_m[1].tolist()})


def _draw_partition(model: PointModel, seed: int, index: int) -> partitions.Columns:
    rows = range(model.size)[index * PARTITION_ROWS : (index + 1) * PARTITION_ROWS]
    x_m, y_m = model.draw(rows, np.random.default_rng([seed, index]))
    return {"x_m": x_m, "y_m": y_m}
