"""The audit on windows. A record moves the one window that holds it by no more than is declared, and no other."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from privgeo_tasks.contract import Window
from privgeo_tasks.readers.source import OpenSource
from tests.audit.auditor import Run
from tests.audit.leaks import Leak
from tests.support import town

ZONE, ROWS, SECOND = "Europe/Oslo", 3000, timedelta(seconds=1)
CHANGES = {
    "privacy.epsilon": 8,
    "privacy.budget.epsilon": 8,
    "source.path": "{start:%Y-%m}.parquet",
    "time": {"column": "seen", "timezone": ZONE},
    "columns": {"kind": town.CONTRACT["columns"]["kind"], "seen": {"type": "datetime"}},
}
TWO_MONTHS = Window.parse("2024-09-01", "2024-11-01", ZONE)
SEAM = Window.parse("2024-10-01", "2024-11-01", ZONE).start
FIRST_PASS = Window.parse("2024-10-27T02:00+02:00", "2024-10-27T02:00+01:00")
SECOND_PASS = Window.parse("2024-10-27T02:00+01:00", "2024-10-27T03:00+01:00")


def audit(folder, window, added_at=None, original=None):
    """Both extracts hold every record, the added one too."""
    seconds = np.random.default_rng(3).integers(window.start.timestamp(), window.end.timestamp(), ROWS)
    table = town.records(ROWS).append_column("seen", pa.array(seconds, pa.timestamp("s", "UTC")))
    if added_at:
        added = pa.Table.from_pylist([{"lon": 10.62, "lat": 59.99, "kind": "007", "seen": added_at}], table.schema)
        table = pa.concat_tables([added, table.take(np.random.default_rng(2).permutation(ROWS))])
    for month in ("2024-09", "2024-10"):
        pq.write_table(table, folder / f"{month}.parquet")
    return Run(town.write(folder, CHANGES, table), original, window)


def is_moved(run):
    return any(
        not np.array_equal(asked.question.exact, run.original.asked[name].question.exact)
        for name, asked in run.asked.items()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("window", "inside", "outside"),
    [
        (TWO_MONTHS, [TWO_MONTHS.start, SEAM, TWO_MONTHS.end - SECOND], [TWO_MONTHS.start - SECOND, TWO_MONTHS.end]),
        (FIRST_PASS, [FIRST_PASS.end - SECOND], [SECOND_PASS.start]),
        (SECOND_PASS, [SECOND_PASS.start], [FIRST_PASS.end - SECOND]),
    ],
    ids=["two extracts", "first pass", "second pass"],
)
def test_a_record_counts_once_and_only_in_its_own_window(tmp_path, window, inside, outside):
    original = audit(tmp_path, window)
    assert original.outcome == "promoted"

    for moment in inside + outside:
        assert is_moved(audit(tmp_path, window, moment, original)) == (moment in inside)


@pytest.mark.slow
def test_the_audit_finds_a_record_that_counts_in_two_extracts(tmp_path, monkeypatch):
    monkeypatch.setattr(OpenSource, "_dated", lambda source, extract, batches: batches)
    original = audit(tmp_path, TWO_MONTHS)

    with pytest.raises(Leak, match="sensitivity"):
        audit(tmp_path, TWO_MONTHS, SEAM, original)
