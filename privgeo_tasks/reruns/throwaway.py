"""The stages, run on public rows with a key and a ledger that are then thrown away."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks.common import files
from privgeo_tasks.contract import Contract, Window, parse_contract
from privgeo_tasks.pipeline import runner
from privgeo_tasks.release.exports.layer import unused_name
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job
from privgeo_tasks.workspace.stages import STAGES

KEYS_FOR_READING = ("format", "decimal", "missing", "x", "y")  # of a column: how the real source spells it


@contextmanager
def run_on_public_rows(
    contract: Contract,
    window: Window | None,
    rng: np.random.Generator,
    last_stage: str = STAGES[-1],
    on_stage: Callable[[str], None] = lambda stage: None,
) -> Iterator[Job]:
    """Run the stages on the contract's source, and yield the job. Its home is removed at the end of the block.

    The key is no secret and no account is charged, so the result protects nothing. The source must be public.
    """
    with tempfile.TemporaryDirectory() as scratch:
        home = Home.at(Path(scratch))
        files.write_text(home.key_file, rng.bytes(32).hex())
        window = window if contract.time else None
        job = Job.request(home, contract, window=window, all_time=window is None)
        for stage in STAGES[: STAGES.index(last_stage) + 1]:
            on_stage(stage)
            runner.run_stage(job, stage)
        yield job


def with_source(contract: Contract, window: Window | None, rows: pa.Table, path: Path) -> Contract:
    """Write rows that are in the release's schema to `path`, and return the contract with them as its source.

    Each row is a person of its own, so a cap drops none of them and the noise is that of the real release.
    """
    declared: dict[str, Any] = contract.declared() | {"source": {"path": str(path), "area": contract.source.area}}
    for column in declared.get("columns", {}).values():
        for key in KEYS_FOR_READING:
            column.pop(key, None)
    if person := contract.privacy.person:
        rows = rows.append_column(person.column, pa.array(np.arange(len(rows))))
    if contract.time and not contract.released_time:
        declared["time"]["column"] = name = unused_name("time", rows.column_names)
        rows = rows.append_column(name, pa.repeat(window.as_text()[0] if window else "2000-01-01", len(rows)))
    pq.write_table(rows, path)
    return parse_contract(declared, path.parent)
