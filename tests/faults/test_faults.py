"""After any fault, a rerun ends in the same bytes with the same charges, or in a clear refusal."""

import json
import random
import signal
import stat
import time
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from privgeo_tasks.common import files
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.ledger import Ledger, integrity
from privgeo_tasks.pipeline import runner
from privgeo_tasks.workspace.stages import STAGES
from tests.faults import victim
from tests.support import town
from tests.support.postgres import Postgres

pytestmark = pytest.mark.slow


@dataclass
class Undisturbed:
    contract: Path
    outcome: tuple
    steps: int
    seconds: float


def outcome(job):
    with Ledger(job.home.ledger_url) as ledger:
        booking = ledger.booking(job)
        assert list(integrity.faults(ledger, job.home)) == []
    index = files.read_json(job.release.parent / "index.json")
    return (job.release / "data.parquet").read_bytes(), booking.charges, booking.measurements, index


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    contract, home = town.write(folder), town.new_home(folder / "home")
    victim.run(contract, town.new_home(folder / "warm-up"))
    started = time.perf_counter()
    code, log = victim.run(contract, home)
    assert code == 0, log
    seconds = time.perf_counter() - started
    return Undisturbed(contract, outcome(town.job(contract, home)), int(log.split()[-1]), seconds)


def check_recovery(undisturbed, home):
    job = town.job(undisturbed.contract, home)
    with Ledger(home.ledger_url) as ledger:
        booking = ledger.booking(job)
    paid = {charge.stage for charge in booking.charges} if booking else set()
    for stage in ("perturb", "synthesize", "score"):
        assert stage in paid or not any(path.is_file() for path in (job.work / stage).rglob("*"))
    if job.release.exists():
        listed = json.loads((job.release / "certificate.json").read_text())["sha256"]
        assert listed.items() <= files.digest_folder(job.release).items()
    assert job.release.exists() or not (job.release.parent / "index.json").exists()

    runner.run(job)

    assert outcome(job) == undisturbed.outcome
    assert not list(job.snapshot.iterdir())


def test_a_kill_before_or_after_any_commit_or_write(undisturbed, tmp_path, long):
    steps = range(undisturbed.steps)
    for step in steps if long else {*random.Random(1).sample(steps, 5), steps[-8], steps[-5]}:
        home = town.new_home(tmp_path / str(step))

        assert victim.run(undisturbed.contract, home, kill_at_step=step)[0] == -signal.SIGKILL

        check_recovery(undisturbed, home)


def test_kills_at_random_moments(undisturbed, tmp_path, postgres, long):
    moments, kills = random.Random(2), 0
    for attempt in range(10_000):
        home = town.new_home(tmp_path / str(attempt))
        if attempt % 2:
            home = replace(home, ledger_url=postgres.new_database())
        for _ in range(2):  # the second strikes while the first is being recovered from
            code, log = victim.run(
                undisturbed.contract, home, kill_after_s=moments.uniform(0, undisturbed.seconds * 0.7)
            )
            assert code in (0, -signal.SIGKILL), log
            kills += code != 0

        check_recovery(undisturbed, home)
        if kills >= (200 if long else 6):
            break


@pytest.mark.parametrize("largest_file", [20_000, 100_000])
def test_a_disk_that_takes_no_more(undisturbed, home, largest_file):
    code, log = victim.run(undisturbed.contract, home, largest_file=largest_file)

    assert code == 1
    assert "Traceback" not in log
    assert "ledger" in log or "File too large" in log
    check_recovery(undisturbed, home)


def test_postgres_goes_down_mid_release(undisturbed, home):
    server = Postgres()
    job = town.job(undisturbed.contract, replace(home, ledger_url=server.new_database()))
    try:
        with pytest.raises(PrivgeoError, match="Cannot use the ledger"):
            runner.run(job, lambda stage: stage == "synthesize" and server.stop("immediate"))
        server.start()

        check_recovery(undisturbed, job.home)
    finally:
        server.remove()


@pytest.mark.parametrize("stage", ["perturb", "synthesize", "score"])
def test_a_lost_key_is_refused_until_it_is_restored(undisturbed, home, stage):
    job = town.job(undisturbed.contract, home)
    for earlier in STAGES[: STAGES.index(stage)]:
        runner.run_stage(job, earlier)
    home.key_file.unlink()

    with pytest.raises(InputError, match="another key"):
        runner.run_stage(job, stage)

    home.key_file.write_text(town.KEY)
    check_recovery(undisturbed, home)


def test_a_changed_source_is_refused_if_the_snapshot_is_lost(undisturbed, tmp_path, home):
    job = town.job(town.write(tmp_path))
    for stage in STAGES[:3]:
        runner.run_stage(job, stage)
    job.discard_snapshot()
    town.write(tmp_path, table=town.records(6001))

    with pytest.raises(InputError, match="the source has changed"):
        runner.run(job)

    check_recovery(undisturbed, home)


def test_a_truncated_snapshot_is_refused_before_a_charge(undisturbed, home):
    job = town.job(undisturbed.contract, home)
    for stage in STAGES[:2]:
        runner.run_stage(job, stage)
    next(job.snapshot.rglob("*.parquet")).write_bytes(b"")

    with pytest.raises(InputError, match=r"snapshot .* is damaged"):
        runner.run_stage(job, "perturb")

    check_recovery(undisturbed, home)


def test_records_diagnostics_and_a_new_key_are_for_their_owner_only(undisturbed, home):
    home.key_file.unlink()
    job = town.job(undisturbed.contract, home)

    runner.run_stage(job, "ingest")

    for path in (job.snapshot, job.tally_file.parent, home.key_file):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
