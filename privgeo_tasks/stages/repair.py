"""Stage 5: valid geometry in the source's CRS, joined to its attributes."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pyarrow as pa

from privgeo_tasks import parallel, partitions, wkb
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.frame import Frame
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements import checkpoints
from privgeo_tasks.release import geoparquet


def run(job: Job, ledger: Ledger) -> None:
    frame, columns = Frame.load(job.work / "ingest"), checkpoints.load_columns(job.work / "synthesize")
    parts = range(len(partitions.listed(job.work / "perturb")))
    geoparquet.write(
        job.work / "repair" / checkpoints.DATA_NAME,
        geoparquet.schema(columns, frame.source_crs, ["Point"]),
        parallel.each(partial(_join, job.work, frame, columns), parts),
    )


def _join(work: Path, frame: Frame, columns: Mapping[str, Column], index: int) -> dict[str, pa.Array]:
    points, values = (partitions.read(partitions.path_of(work / stage, index)) for stage in ("perturb", "synthesize"))
    attributes = {name: geoparquet.declared(values[name], column) for name, column in columns.items()}
    return attributes | {geoparquet.GEOMETRY: wkb.from_points(*frame.to_source(points["x_m"], points["y_m"]))}
