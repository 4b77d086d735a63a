"""`python faults.py FAULT stage ...` is `privgeo stage ...`, with a fault between a stage's work and its completion."""

import os
import sys
import time
import warnings
from pathlib import Path

from privgeo_tasks import cli
from privgeo_tasks.pipeline import runner

fault, _, secrets = sys.argv.pop(1).partition(":")
work = runner.do_work


def crash(job, ledger, stage):
    """Spill the secrets in every way that a library might."""
    if stage != "gate":
        work(job, ledger, stage)
    print(secrets)
    warnings.warn(secrets, stacklevel=1)
    os.write(2, secrets.encode())
    raise ValueError(secrets)


def hang(job, ledger, stage):
    """Stay mid-stage, charged but not complete, for as long as the file `held` exists."""
    work(job, ledger, stage)
    held = Path(job.diagnostics, stage, "held")
    held.touch()
    while held.exists():
        time.sleep(0.1)


runner.do_work = {"crash": crash, "hang": hang}[fault]
cli.main()
