"""Stage 5 for records that a code locates: each row gets its area's point, exactly as the public layer has it."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from privgeo_tasks import checkpoints
from privgeo_tasks.common import parallel, partitions
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo import wkb
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline.stages.repair import write_release
from privgeo_tasks.workspace.job import Job


def run(job: Job, ledger: Ledger) -> None:
    anchors = checkpoints.FRAME.load(job).anchors
    write_release(job, ["Point"], parallel.each_here(partial(_points, anchors), checkpoints.LOCATIONS.paths(job)))


def _points(anchors: Floats, path: Path) -> pa.Array:
    codes = partitions.read(path, [checkpoints.AREA_CODE])[checkpoints.AREA_CODE]
    return wkb.from_points(*anchors[codes.astype(np.int64)].T)
