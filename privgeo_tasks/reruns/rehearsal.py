"""A rehearsal: every stage and the gate, on mock rows or a public stand-in. What it writes has no guarantee."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks import checkpoints
from privgeo_tasks.common import files
from privgeo_tasks.contract import Contract, Window, parse_contract
from privgeo_tasks.errors import GateBlocked, InputError
from privgeo_tasks.report.release_page import render_report
from privgeo_tasks.reruns import mock, own_source, saving, tuning
from privgeo_tasks.reruns.throwaway import run_on_public_rows, with_source
from privgeo_tasks.workspace.job import DATA_NAME, Job

NOTICE = "A rehearsal by privgeo, made from stand-in rows. It has no privacy guarantee."
STEM = "rehearsal-no-guarantee"  # of every file, since not every format can hold the notice
MOCK_ROWS = 10_000  # where the contract has no `expected_rows`


def rehearse(
    contract: Contract,
    window: Window | None,
    stand_in: Path | int | None,
    folder: Path,
    rng: np.random.Generator,
    suffix: str = ".parquet",
    on_stage: Callable[[str], None] = lambda stage: None,
) -> list[Path]:
    """Write the report, rows and tables that a release would have, and return their paths, with the report first.

    `stand_in` is a public file, or else the number of mock rows.
    """
    saving.check_folder(folder)
    with tempfile.TemporaryDirectory() as scratch:
        public = _with_stand_in(contract, window, stand_in, Path(scratch, DATA_NAME), rng)
        try:
            with run_on_public_rows(public, window, rng, on_stage=on_stage) as job:
                return _write(job, folder, suffix, contract)
        except GateBlocked as block:
            raise GateBlocked(f"The rehearsal was blocked, and no budget was spent. {block.message}") from None


def _with_stand_in(
    contract: Contract, window: Window | None, stand_in: Path | int | None, path: Path, rng: np.random.Generator
) -> Contract:
    """Return the contract with public rows in place of its source. Those may be written to `path`."""
    if not isinstance(stand_in, Path):
        count = stand_in or min(contract.expected_rows or MOCK_ROWS, tuning.MOST_ROWS)
        return with_source(
            contract, window, mock.mock_rows(contract, window, mock.mock_frame(contract), count, rng), path
        )
    own_source.refuse_as_stand_in(contract, stand_in)
    if _is_written_by_privgeo(stand_in):
        return with_source(contract, window, pq.read_table(stand_in), path)
    declared = contract.declared()
    declared["source"] |= {"path": str(stand_in.absolute()), "table": None}
    own_source.refuse_its_records(contract, public := parse_contract(declared, Path.cwd()))
    return public


def _is_written_by_privgeo(path: Path) -> bool:
    """Whether the file is GeoParquet in a release's schema, which is not read as the contract's source is."""
    if not path.exists():
        raise InputError(f"--stand-in: there is no file {path}.")
    with suppress(OSError, pa.ArrowException):
        return b"privgeo" in (pq.read_schema(path).metadata or {})
    return False


def _write(job: Job, folder: Path, suffix: str, real: Contract) -> list[Path]:
    """Copy what the gate promoted to the folder, marked as a rehearsal. The certificate is left behind."""
    certificate, report, data = job.certificate(), folder / f"{STEM}.html", folder / f"{STEM}{suffix}"
    folder.mkdir(exist_ok=True)
    rows, frame = pq.read_table(job.release / DATA_NAME), checkpoints.FRAME.load(job)
    saving.save(rows, NOTICE, frame, data, partial(own_source.refuse_to_replace, real))
    files.write_text(report, render_report(job, certificate, is_rehearsal=True))
    tables = {folder / f"{STEM}-{Path(each['file']).name}": each["file"] for each in certificate.get("tables", [])}
    for path, name in tables.items():
        files.write_bytes(path, (job.release / name).read_bytes())
    return [report, data, *tables]
