"""No record decides how a found category is spelled."""

import pyarrow as pa
import pytest

from tests.audit.auditor import Run
from tests.audit.scenarios import GENEROUS
from tests.support import town


@pytest.mark.slow
def test_a_record_that_breaks_a_tie_or_has_its_own_spelling_changes_nothing(tmp_path):
    def contract(*added):
        kinds = ["Flat", "FLAT", "hut"] * 1000 + list(added)
        table = town.records(3001).select(["lon", "lat"])[: len(kinds)].append_column("kind", pa.array(kinds))
        return town.write(tmp_path, GENEROUS | {"columns": {"kind": {"type": "category"}}}, table)

    original = Run(contract())
    assert original.outcome == "promoted"
    for spelling in ("Flat", "FLAT", "HUT"):
        Run(contract(spelling), original)
