"""A release in a process of its own, which dies or fails at a chosen moment."""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
import threading
from pathlib import Path

import sqlalchemy as sa

from privgeo_tasks import cli

# Children are forked from a server that has imported all that a release needs, so each starts at once.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        __name__,
        "alembic.command",
        *(f"privgeo_tasks.pipeline.stages.{name}" for name in ("ingest", "perturb", "synthesize", "gate")),
    ]
)


def run(contract, home, **fault):
    """`privgeo run`. Returns its exit code and what it printed."""
    log = home.root.with_suffix(".log")
    child = _context.Process(target=_main, args=(contract, home, log), kwargs=fault)
    child.start()
    child.join()
    return child.exitcode, log.read_text()


def _main(contract, home, log, kill_at_step=None, kill_after_s=None, largest_file=None):
    os.environ |= {"PRIVGEO_HOME": str(home.root), "PRIVGEO_LEDGER_URL": home.ledger_url}
    sys.stdout = sys.stderr = log.open("w", buffering=1)
    sys.argv = ["privgeo", "run", str(contract)]
    steps = itertools.count()

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def watched(operation):
        def between_two_steps(*arguments):
            if next(steps) == kill_at_step:
                die()
            result = operation(*arguments)
            if next(steps) == kill_at_step:
                die()
            return result

        return between_two_steps

    Path.replace, Path.rename = watched(Path.replace), watched(Path.rename)
    sa.Connection._commit_impl = watched(sa.Connection._commit_impl)
    if kill_after_s is not None:
        timer = threading.Timer(kill_after_s, die)
        timer.daemon = True
        timer.start()
    if largest_file is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    try:
        cli.main()
    finally:
        print(f"steps: {next(steps)}")
