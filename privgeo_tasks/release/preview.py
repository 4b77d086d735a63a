"""A few evenly spaced rows of a release. Scoring sets them aside, so that the report never reads the whole."""

from collections.abc import Iterable

from privgeo_tasks import checkpoints
from privgeo_tasks.columns.records import Records, stride_for
from privgeo_tasks.common import partitions
from privgeo_tasks.workspace.job import Job

MAX_ROWS = 50_000
MAX_VALUES = 800_000  # each takes a byte of the report's map


def row_limit(columns: int) -> int:
    """The most rows that a map can show with so many columns."""
    return min(MAX_ROWS, MAX_VALUES // max(columns, 1))


def save(job: Job, sample: Records) -> None:
    """Keep as much of a sample as a map can show. Columns are stored by position, so no name can clash."""
    kept = sample.every(stride_for(len(sample), row_limit(len(sample.values))))
    arrays = [kept.x_m, kept.y_m, *kept.values.values()]
    partitions.write(checkpoints.PREVIEW.path(job), {str(position): array for position, array in enumerate(arrays)})


def load(job: Job, columns: Iterable[str]) -> Records:
    """The kept rows. `columns` names their first values in order; the numbers of a trip come after the columns."""
    x_m, y_m, *values = partitions.read(checkpoints.PREVIEW.path(job)).values()
    return Records(x_m, y_m, dict(zip(columns, values, strict=False)))
