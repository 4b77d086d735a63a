"""A home with years of daily releases, made by copying one real release's entries and files to the days before it."""

import json
import shutil
from dataclasses import asdict, replace
from datetime import timedelta

import sqlalchemy as sa

from privgeo_tasks.contract import Window
from privgeo_tasks.ledger import Ledger, database
from privgeo_tasks.release.promotion import write_index

INSERT = sa.text("INSERT INTO ledger_entries VALUES (:dataset, :number, :recorded_at, :kind, :label, :facts, :hash)")


def add_earlier_days(job, days):
    """Give the home of a promoted one-day job that many more. Their certificates are whole; other files are empty."""
    with Ledger.of(job.home) as ledger:
        history = ledger.history(job.dataset)
    last, certificate, rows = history[-1], job.certificate(), []
    checkpoints = [path.relative_to(job.work) for path in job.work.glob("*/*")]
    for back in range(days, 0, -1):
        window = Window(job.window.start - timedelta(back), job.window.end - timedelta(back))
        copy = replace(job, window=window, label=window.label("UTC"))
        for entry in history[1:]:
            facts = entry.facts | ({"window": window.as_text()} if entry.kind == "reserved" else {})
            entry = replace(entry, number=last.number + 1, label=copy.label, facts=facts)
            last = replace(entry, hash=entry.hash_after(last.hash))
            rows.append(asdict(replace(last, facts=json.dumps(facts))))
            if last.kind == "judged":
                certificate |= {"label": copy.label, "ledger_entry": {"number": last.number, "hash": last.hash}}
        for folder in (copy.release, copy.snapshot, *{copy.work / path.parent for path in checkpoints}):
            folder.mkdir(parents=True)
        for path in checkpoints:
            (copy.work / path).touch()
        shutil.copyfile(job.pinned_file, copy.pinned_file)
        (copy.release / "certificate.json").write_text(json.dumps(certificate, indent=2))
    with database.transaction(database.connect(job.home.ledger_url)) as connection:
        connection.execute(INSERT, rows)
    with Ledger.of(job.home) as ledger:
        write_index(job.release.parent, ledger.account(job.dataset))
