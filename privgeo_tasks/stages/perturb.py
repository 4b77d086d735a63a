"""Stage 3: locations."""

import numpy as np

from privgeo_tasks import partitions
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.tree import measure_grid
from privgeo_tasks.contract.frame import Frame
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements import checkpoints
from privgeo_tasks.measurements.scores import X_AXIS, Y_AXIS

SIDE = 24


def run(job: Job, ledger: Ledger) -> None:
    curator, frame, folder = Curator(job, ledger, "perturb"), Frame.load(job.work / "ingest"), job.work / "perturb"
    noisy_counts = measure_grid(curator, frame.bounds_m, SIDE).clip(0)
    rng = np.random.default_rng(curator.seed("points"))
    cells = np.repeat(np.indices((SIDE, SIDE)).reshape(2, -1).T, noisy_counts.ravel(), axis=0)
    low, high = np.reshape(frame.bounds_m, (2, 2))
    x_m, y_m = (low + (cells + rng.random(cells.shape)) / SIDE * (high - low)).T
    inside = frame.contains_m(x_m, y_m)
    partitions.write_all(folder, 1, lambda index: {"x_m": x_m[inside], "y_m": y_m[inside]})
    checkpoints.save_expected(folder, {X_AXIS: 0.05, Y_AXIS: 0.05})
