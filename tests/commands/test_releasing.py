import json
import os
import pty
import signal
import subprocess
import sys
from functools import partial

import pytest

from privgeo_tasks import __version__
from tests.support import town

pytestmark = pytest.mark.slow

# The signal comes mid-stage, after a charge. One from outside might come too late, or where Python ignores it.
INTERRUPTED = """
import signal
from privgeo_tasks import cli
from privgeo_tasks.pipeline.stages import synthesize
work = synthesize.run
synthesize.run = lambda *arguments: (work(*arguments), signal.raise_signal(signal.SIGINT))
cli.main()
"""


def test_the_demo_says_where_its_report_is_and_spends_once(home):
    first = town.privgeo("demo")
    ledger = town.privgeo("ledger", "--json").stdout
    second = json.loads(town.privgeo("demo", "--json").stdout)

    assert "differentially private, with ε=1" in first.stdout
    assert second["files"]["report.html"] in first.stdout
    assert "21,613" in first.stderr and "21,613" not in first.stdout
    assert "\r" not in first.stderr and "\x1b" not in first.stderr
    assert town.privgeo("ledger", "--json").stdout == ledger
    (account,) = json.loads(ledger)
    assert account["spent"] + account["left"] == pytest.approx(1)
    assert [(release["label"], release["status"]) for release in account["releases"]] == [("all", "promoted")]


def test_a_terminal_gets_a_progress_bar(tmp_path):
    terminal, its_end = pty.openpty()

    subprocess.run([town.PRIVGEO, "run", town.write(tmp_path, {"columns": None})], stderr=its_end, check=True)

    assert "100%" in os.read(terminal, 1 << 16).decode()


def test_ctrl_c_says_how_to_resume_and_the_same_command_does(tmp_path):
    contract = town.write(tmp_path)
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits deafness to it
    command = [sys.executable, "-c", INTERRUPTED, "run", contract]
    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=listen, check=False)

    assert run.returncode == 130
    assert "resumes" in run.stderr and "Traceback" not in run.stderr
    assert town.privgeo("run", contract).returncode == 0
    assert town.privgeo("ledger", "history", "town").stdout.count("reserved") == 1


def test_only_the_custodians_command_shows_what_a_refusal_counted(tmp_path):
    contract = town.write(tmp_path, {"extent": [20, 20, 21, 21]})

    custodian, task = town.privgeo("run", contract), town.privgeo("stage", "ingest", contract)

    assert custodian.returncode == task.returncode == 2
    assert "extent" in custodian.stderr and "6,000" in custodian.stderr
    assert "extent" not in task.stderr and "6,000" not in task.stdout + task.stderr


def test_an_abandoned_reservation_is_freed_and_a_cap_raised_on_the_record(tmp_path):
    contract = town.write(tmp_path, {"privacy.budget": {"epsilon": 1, "delta": 1e-6}})
    for stage in ("ingest", "allocate"):
        town.privgeo("stage", stage, contract)
    assert "reserved 100.0%" in town.privgeo("ledger").stdout

    town.privgeo("ledger", "free", "town", "all", "--reason", "wrong extract")
    raised = town.privgeo("ledger", "raise-cap", "town", "--epsilon", "2", "--reason", "approved")

    assert "budget: {epsilon: 2, delta: 1e-06}" in raised.stdout
    assert "left 100.0%" in town.privgeo("ledger").stdout
    history = town.privgeo("ledger", "history", "town").stdout
    assert "wrong extract" in history and "approved" in history
    assert not list(town.job(contract).snapshot.iterdir())


def test_help_loads_nothing_heavy_and_the_shell_can_complete():
    imported = town.privgeo("--help", PYTHONPROFILEIMPORTTIME="1").stderr
    completion = {"_PRIVGEO_COMPLETE": "complete_bash", "COMP_WORDS": "privgeo back", "COMP_CWORD": "1"}

    assert "typer" in imported
    assert not [name for name in ("numpy", "pydantic", "sqlalchemy", "pyarrow") if name in imported]
    assert town.privgeo(**completion).stdout == "backfill\n"
    assert town.privgeo("--version").stdout == f"privgeo {__version__}\n"


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="XDG_DATA_HOME is how Linux names the data folder")
def test_the_default_home_does_not_follow_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    town.privgeo("ledger", PRIVGEO_HOME="", XDG_DATA_HOME=str(tmp_path / "data"))

    assert list(tmp_path.rglob("ledger.sqlite")) == [tmp_path / "data" / "privgeo" / "ledger.sqlite"]
