"""Stage 4: attributes, for the geometry of stage 3."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from privgeo_tasks import partitions
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.displacement import key_by_release
from privgeo_tasks.confidential.tables import TableSurveyor
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements import checkpoints
from privgeo_tasks.measurements.records import Records
from privgeo_tasks.synthesis.attributes.learning import Learnt, learn

SAMPLE_ROWS = 1 << 16


def run(job: Job, ledger: Ledger) -> None:
    curator, contract, folder = Curator(job, ledger, "synthesize"), job.contract, job.work / "synthesize"
    located, columns = partitions.listed(job.work / "perturb"), contract.columns
    learnt = None
    if columns and located:
        if not contract.synthesizes:
            key_by_release(curator, ledger)
        sample, size = _sample(located)
        rng = np.random.default_rng(curator.seed("fitting"))
        with threadpool_limits(1):  # sums in another order could change a drawn value
            learnt = learn(
                TableSurveyor(curator, columns), columns, sample, size, rng, contract.keep, contract.independent
            )
    partitions.write_all(folder, len(located), partial(_draw, learnt, located, curator.seed("attributes")))
    checkpoints.save_columns(folder, columns)
    checkpoints.save_expected(folder, learnt.expected_distances if learnt else dict.fromkeys(columns, 1.0))


def _sample(located: list[Path]) -> tuple[Records, int]:
    """Evenly spaced rows of the release, and its size."""
    size = sum(pq.read_metadata(path).num_rows for path in located)
    parts = [
        {name: values[:: size // SAMPLE_ROWS + 1].copy() for name, values in partitions.read(path).items()}
        for path in located
    ]
    x_m, y_m = (np.concatenate([part[name] for part in parts]) for name in ("x_m", "y_m"))
    return Records(x_m, y_m, {}), size


def _draw(learnt: Learnt | None, located: list[Path], seed: int, index: int) -> partitions.Columns:
    part = partitions.read(located[index])
    return learnt.draw(Records(part["x_m"], part["y_m"], {}), np.random.default_rng([seed, index])) if learnt else {}
