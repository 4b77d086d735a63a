"""A few evenly spaced rows of a release. Scoring sets them aside, so that the report never reads the whole."""

from collections.abc import Iterable, Sequence

import numpy as np

from privgeo_tasks import checkpoints
from privgeo_tasks.columns.records import Records
from privgeo_tasks.common import partitions
from privgeo_tasks.workspace.job import Job

MAX_ROWS = 50_000
MAX_VALUES = 800_000  # each takes a byte of the report's map


def row_limit(columns: int) -> int:
    return min(MAX_ROWS, MAX_VALUES // max(columns, 1))


def thinned(records: Records, stride: int) -> Records:
    values = {name: column[::stride].copy() for name, column in records.values.items()}
    return Records(records.x_m[::stride].copy(), records.y_m[::stride].copy(), values)


def joined(parts: Sequence[Records]) -> Records:
    x_m, y_m = np.concatenate([[part.x_m, part.y_m] for part in parts], axis=1)
    return Records(x_m, y_m, {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values})


def stride_for(rows: int, columns: int) -> int:
    return max(1, -(-rows // row_limit(columns)))


def save(job: Job, sample: Records) -> None:
    kept = thinned(sample, stride_for(len(sample), len(sample.values)))
    arrays = [kept.x_m, kept.y_m, *kept.values.values()]
    partitions.write(checkpoints.PREVIEW.path(job), {str(position): array for position, array in enumerate(arrays)})


def load(job: Job, columns: Iterable[str]) -> Records:
    x_m, y_m, *values = partitions.read(checkpoints.PREVIEW.path(job)).values()
    return Records(x_m, y_m, dict(zip(columns, values, strict=True)))
