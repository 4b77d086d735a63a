"""Rebuilding a release from its source and key, to show that it is what they give."""

import tempfile
from dataclasses import replace
from pathlib import Path

from privgeo_tasks import files, pipeline
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger, admission
from privgeo_tasks.release import certificate, promotion
from privgeo_tasks.stages import STAGES


def replay(job: Job) -> None:
    """The ledger is read-only throughout, so only measurements that were paid for can be made again."""
    with Ledger(job.home.ledger_url, read_only=True) as ledger:
        account = ledger.account(job.dataset)
        booking = account and account.bookings.get(job.label)
        if not account or not booking or not booking.promoted_files:
            raise InputError(f"The ledger has no promoted release {job.label!r} of {job.dataset!r}.")
        admission.check_terms(booking, job.terms())
        recorded = booking.judgements[-1].facts["versions"]
        changed = [
            f"{name} was {recorded[name]}, and is {version}."
            for name, version in certificate.versions().items()
            if recorded.get(name, version) != version
        ]
        with tempfile.TemporaryDirectory(dir=files.private_folder(job.diagnostics)) as scratch:
            twin = replace(job, home=replace(job.home, root=Path(scratch)))
            twin.work.mkdir(parents=True)
            try:
                for stage in STAGES[:-1]:
                    pipeline.do_work(twin, ledger, stage)
            except InputError as error:
                raise InputError(" ".join([error.message, *changed]), error.detail) from error
            rebuilt = promotion.publish(twin, account, booking)
    promoted = booking.promoted_files
    if differing := [name for name in sorted(promoted | rebuilt) if promoted.get(name) != rebuilt.get(name)]:
        raise PrivgeoError(" ".join([f"The replay differs in {', '.join(differing)}.", *changed]))
