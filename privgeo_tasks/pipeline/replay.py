"""Rebuilding a release from its source and key, to show that it is what they give."""

import shutil
from collections.abc import Mapping
from dataclasses import replace

from privgeo_tasks.confidential.curator import UnrepeatableError
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.ledger import Booking, Ledger, admission
from privgeo_tasks.measurements import cpu_record, questions
from privgeo_tasks.pipeline import runner
from privgeo_tasks.privacy.measurement import Measurement
from privgeo_tasks.release import certificate, promotion
from privgeo_tasks.report.release_page import render_report
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.job import Job
from privgeo_tasks.workspace.stages import STAGES

CANNOT_REPEAT = (
    "This release cannot be replayed here: another version of privgeo or of a library made its measurements, or "
    "another processor did and their questions are not stored. The release stands, and `privgeo verify` checks it. "
    "To replay it, use the version and the kind of processor that made it."
)


class _WatchedLedger(Ledger):
    """A ledger that notes which measurements were made again."""

    def __init__(self, url: str, read_only: bool) -> None:
        super().__init__(url, read_only)
        self.repeated: set[str] = set()

    def admit(self, job: Job, fingerprints: Mapping[Measurement, str]) -> None:
        super().admit(job, fingerprints)
        self.repeated.update(measurement.name for measurement in fingerprints)


def replay(job: Job) -> None:
    """Make a promoted release again, from its stored questions, and raise unless every byte is the same.

    The ledger is read-only throughout, so only measurements that were paid for can be made again.
    """
    with _WatchedLedger.of(job.home, read_only=True) as ledger:
        account = ledger.account(job.dataset)
        booking = account and account.bookings.get(job.label)
        if not account or not booking or booking.status != "promoted":
            raise InputError(f"The ledger has no promoted release {job.label!r} of {job.dataset!r}.")
        admission.check_terms(booking, job.terms())
        with raw_records.scratch(job) as scratch:
            twin = replace(job, home=replace(job.home, root=scratch))
            for folder in (twin.work, twin.snapshot):
                folder.mkdir(parents=True)
            if questions.folder_of(job).exists():
                shutil.copytree(questions.folder_of(job), questions.folder_of(twin))
            try:
                for stage in STAGES[:-1]:
                    runner.do_work(twin, ledger, stage)
            except InputError as error:
                as_original = error.message.replace(str(twin.work), str(job.work))
                message = CANNOT_REPEAT if isinstance(error, UnrepeatableError) else as_original
                raise InputError(" ".join([message, *_changes(job, booking)]), error.detail) from error
            rebuilt = promotion.publish(twin, account, booking, render_report)
    promoted = booking.promoted_files
    if differing := [name for name in sorted(promoted | rebuilt) if promoted.get(name) != rebuilt.get(name)]:
        paid = {measurement["name"] for measurement in booking.measurements}
        findings = [
            f"The replay differs in {', '.join(differing)}.",
            f"Of its {len(paid)} measurements, {len(paid & ledger.repeated)} were made again, with the same answers.",
        ]
        raise PrivgeoError(" ".join(findings + _changes(job, booking)))


def _changes(job: Job, booking: Booking) -> list[str]:
    """A sentence for each library or processor that is not the one that made the release."""
    recorded, processors, ours = booking.judgements[-1].facts["versions"], cpu_record.read(job), cpu_record.describe()
    changes = [
        f"{name} was {recorded[name]}, and is {version}."
        for name, version in certificate.versions().items()
        if recorded.get(name, version) != version
    ]
    changes += [f"The processor was ({theirs}), and is ({ours})." for theirs in sorted(processors - {ours})]
    return changes if processors else [*changes, "The processor that made it was not recorded, and may differ."]
