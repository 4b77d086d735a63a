"""A home with years of daily releases, made by copying one real release's entries and files to the days before it."""

import json
import shutil
from dataclasses import replace
from datetime import timedelta

import sqlalchemy as sa

from privgeo_tasks.contract import Window
from privgeo_tasks.ledger import Ledger, database
from privgeo_tasks.release.promotion import write_index

INSERT = sa.text("INSERT INTO ledger_entries VALUES (:dataset, :number, :recorded_at, :kind, :label, :facts, :hash)")


def add_earlier_days(job, days):
    """Give the home of a promoted one-day job that many more. Each has a certificate, but empty checkpoints."""
    with Ledger.of(job.home) as ledger:
        history = ledger.history(job.dataset)
    last, rows, text = history[-1], [], (job.release / "certificate.json").read_text()
    own_entry = _as_written(job.certificate()["ledger_entry"])
    checkpoints = [min(folder.iterdir()).relative_to(job.work) for folder in job.work.glob("*/")]
    for back in range(days, 0, -1):
        window = Window(job.window.start - timedelta(back), job.window.end - timedelta(back))
        copy = replace(job, window=window, label=window.label("UTC"))
        for entry in history[1:]:
            facts = entry.facts
            if entry.kind == "reserved":
                facts = facts | {"window": window.as_text(), "terms": facts["terms"] | copy.terms()}
            entry = replace(entry, number=last.number + 1, label=copy.label, facts=facts)
            last = replace(entry, hash=entry.hash_after(last.hash))
            rows.append(vars(last) | {"facts": json.dumps(facts)})
            if last.kind == "judged":
                judged = {"number": last.number, "hash": last.hash}
        for folder in (copy.release, copy.snapshot, *{copy.work / path.parent for path in checkpoints}):
            folder.mkdir(parents=True)
        for path in checkpoints:
            (copy.work / path).touch()
        shutil.copyfile(job.pinned_file, copy.pinned_file)
        (copy.release / "certificate.json").write_text(text.replace(own_entry, _as_written(judged)))
    with database.transaction(database.connect(job.home.ledger_url)) as connection:
        connection.execute(INSERT, rows)
    with Ledger.of(job.home) as ledger:
        write_index(job.release.parent, ledger.account(job.dataset))


def _as_written(ledger_entry):
    return json.dumps(ledger_entry, indent=2).replace("\n", "\n  ")
