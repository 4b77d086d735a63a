"""Saves and loads the counts of published tables, as Parquet files beside the checkpoint `LOCATIONS`."""

from collections.abc import Iterable
from pathlib import Path

from privgeo_tasks import checkpoints
from privgeo_tasks.common import partitions
from privgeo_tasks.common.arrays import Integers
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.measurements.count_tables import NoisyCounts, published_tables
from privgeo_tasks.workspace.job import Job

Published = tuple[NoisyCounts, Integers]  # a table as it was measured, and the counts that it is published with


def save_tables(job: Job, tables: Iterable[Published]) -> None:
    for index, (measured, counts) in enumerate(tables):
        partitions.write(_path(job, index), {"noisy_counts": measured.noisy_counts.ravel(), "counts": counts.ravel()})


def load_tables(job: Job, frame: Frame) -> list[Published]:
    charges, loaded = {charge.name: charge for charge in checkpoints.PLAN.load(job)}, []
    for index, table in enumerate(published_tables(job.windowed_contract, frame, charges)):
        noisy_counts, counts = (cells.reshape(table.shape) for cells in partitions.read(_path(job, index)).values())
        loaded.append((NoisyCounts(table, noisy_counts), counts))
    return loaded


def _path(job: Job, index: int) -> Path:
    return checkpoints.LOCATIONS.path(job).with_name(f"table-{index:03}.parquet")
