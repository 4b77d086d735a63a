"""Steps, special values, round numbers and durations are measured with no more sensitivity than is declared."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from tests.audit.auditor import Run
from tests.audit.scenarios import GENEROUS, ROWS
from tests.support import town

DAYS = {"type": "date", "bounds": ["2020-01-01", "2026-01-01"]}
COLUMNS = {
    "price": {"type": "integer", "bounds": [0, 5000], "special": [-1, 99999]},
    "size": {"type": "number", "bounds": [0, 900], "step": 0.5, "nullable": True},
    "kind": {"type": "category"},
    "day": DAYS,
    "until": DAYS | {"nullable": True},
}
CHANGES = GENEROUS | {"columns": COLUMNS, "rules": ["until >= day", "kind != 'unheld' or size < 10"]}
ODD_RECORDS = [
    {
        "price": 99999,
        "size": 899.9,
        "kind": "unheld",
        "day": date(2026, 1, 1),
        "until": date(1900, 1, 1),
    },  # breaks both
    {"price": 5000, "size": None, "kind": None, "day": None, "until": date(2026, 1, 1)},
    {"price": -1, "size": 1e300, "kind": "NO", "day": date(2020, 1, 1), "until": date(2026, 1, 1)},
]


@pytest.mark.slow
def test_with_the_noisy_answers_frozen_a_record_that_breaks_the_rules_changes_nothing(tmp_path, long):
    table = town.records(ROWS)
    table = table.append_column("until", pa.array(table["day"].to_numpy() + np.arange(ROWS) % 9))
    original = Run(town.write(tmp_path, CHANGES, table))
    assert original.outcome == "promoted"
    for values in ODD_RECORDS if long else ODD_RECORDS[:1]:
        added = pa.Table.from_pylist([values | {"lon": 10.62, "lat": 59.99}], table.schema)
        Run(town.write(tmp_path, CHANGES, pa.concat_tables([added, table])), original)
