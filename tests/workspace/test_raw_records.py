"""Records stay on disk only while a live process, or a label that has begun, needs them."""

import os
import shutil
import signal
import subprocess
import sys
import zipfile

import pyarrow.csv
import pytest

from privgeo_tasks.errors import InputError
from privgeo_tasks.pipeline import runner
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.job import Job
from privgeo_tasks.workspace.stages import STAGES
from tests.support import town

# The process signals itself at the moment when most copies of the records exist.
STOPPED = """
import os, sys, pandas
from privgeo_tasks import api, cli
from privgeo_tasks.pipeline.stages import ingest
way, contract, number = sys.argv[1:]
ingest._refuse_poor_release = lambda *_: os.kill(os.getpid(), int(number))
if way == "api":
    api.release(pandas.read_parquet(contract.replace(".yaml", ".parquet")), contract)
sys.argv = ["privgeo", "check", contract]
cli.main()
"""


def records_under(*folders):
    return [path for folder in folders for suffix in ("parquet", "csv") for path in folder.rglob(f"*.{suffix}")]


def stopped(tmp_path, way, number):
    """Returns the folder that stands for the system's temporary one."""
    contract = town.write(tmp_path, {"source.path": "town.zip"})
    pyarrow.csv.write_csv(town.records(), tmp_path / "town.csv")
    with zipfile.ZipFile(tmp_path / "town.zip", "w") as archive:
        archive.write(tmp_path / "town.csv", "town.csv")
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-c", STOPPED, way, contract, str(int(number))]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(temporary)}, check=False).returncode == -number
    return temporary


@pytest.mark.slow
@pytest.mark.parametrize("way", ["api", "check"])
def test_sigterm_leaves_no_records(tmp_path, home, way):
    assert not records_under(stopped(tmp_path, way, signal.SIGTERM), home.root)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["api", "check"])
def test_any_later_run_sweeps_up_after_a_kill(tmp_path, home, way):
    temporary = stopped(tmp_path, way, signal.SIGKILL)
    assert records_under(home.root)

    runner.check(town.job(town.write(tmp_path, {"dataset": "another"})))

    assert not records_under(temporary, home.root)


def test_a_sweep_spares_what_is_in_use_or_will_be(tmp_path, home):
    contract = town.write(tmp_path)
    begun, waiting, forgotten = (town.job(contract, label=label) for label in ("begun", "waiting", "forgotten"))
    for job in (begun, waiting, forgotten):
        runner.run_stage(job, "ingest")
    runner.run_stage(begun, "allocate")
    for job in (begun, forgotten):
        os.utime(job.snapshot / "frozen", (0, 0))

    with raw_records.scratch(waiting) as scratch:
        raw_records.sweep(home)
        assert scratch.exists()

    assert records_under(begun.snapshot) and records_under(waiting.snapshot)
    assert not records_under(forgotten.snapshot)


def test_a_refusal_at_allocate_leaves_no_records(tmp_path, home):
    job = town.job(town.write(tmp_path, {"expected_rows": 10}))
    runner.run_stage(job, "ingest")

    with pytest.raises(InputError, match="likely to block"):
        runner.run_stage(job, "allocate")

    assert not records_under(home.root)


def test_a_file_managers_own_files_change_nothing(tmp_path, home):
    job = town.job(town.write(tmp_path, {"columns": None}))

    def look_at_every_folder(stage):
        for folder in home.root.rglob("*/"):
            (folder / ".DS_Store").write_text(stage)

    runner.run(job, look_at_every_folder)

    assert not records_under(job.snapshot)


@pytest.mark.parametrize("done", range(2, len(STAGES)))
def test_an_interrupted_label_finishes_from_its_snapshot_though_the_source_has_grown(tmp_path, done):
    contract = town.write(tmp_path, {"columns": None})
    undisturbed, job = town.release(contract, town.new_home(tmp_path / "other")), town.job(contract)
    for stage in STAGES[:done]:
        runner.run_stage(job, stage)
    town.write(tmp_path, {"columns": None}, town.records(6001))

    runner.run(job)

    assert (job.release / "data.parquet").read_bytes() == (undisturbed.release / "data.parquet").read_bytes()


def test_a_killed_process_takes_no_snapshot_with_it_but_its_own(tmp_path, home):
    job = town.job(town.write(tmp_path))
    with raw_records.scratch(job) as scratch:
        runner.run_stage(job, "ingest")
        left_by_run = shutil.copytree(scratch, tmp_path / "left")

    (left_by_check := job.snapshot / "scratch-1").mkdir()
    raw_records.sweep(home)
    assert records_under(job.snapshot) and not left_by_check.exists()

    left_by_run.rename(job.snapshot / "scratch-2")
    raw_records.sweep(home)
    assert not records_under(job.snapshot)


def test_a_sweep_spares_an_old_snapshot_while_a_stage_of_its_label_runs(tmp_path, home, monkeypatch):
    job = town.job(town.write(tmp_path))
    runner.run_stage(job, "ingest")
    os.utime(job.snapshot / "frozen", (0, 0))
    pin = Job.pin
    monkeypatch.setattr(Job, "pin", lambda job: (raw_records.sweep(home), pin(job)))

    runner.run_stage(job, "allocate")

    assert records_under(job.snapshot)
