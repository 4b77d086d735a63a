"""Triples, the second round, recounted minorities and the asked links' scores stay within their sensitivities."""

import pytest

from tests.audit.auditor import Run
from tests.audit.scenarios import EVERY_TYPE, EXTREME, GENEROUS, ONLY_NULLS, Points
from tests.support import town

COLUMNS = {name: EVERY_TYPE[name] for name in ("price", "size", "kind")} | {"rare": {"type": "boolean"}}
CHANGES = GENEROUS | {"columns": COLUMNS, "keep": [["price", "size", "kind"], ["rare", "size"]], "target": "price"}
NEW_QUESTIONS = {"minorities", "link residuals", "further links", "asked link scores"}


def with_rare(table):
    return table.append_column("rare", [table["owner"].to_numpy(zero_copy_only=False) == -1])


@pytest.mark.slow
def test_with_the_noisy_answers_frozen_the_only_member_of_a_minority_changes_nothing(tmp_path, long):
    inputs = Points(CHANGES)
    original = Run(town.write(tmp_path, CHANGES, with_rare(inputs.original())))
    assert original.outcome == "promoted"
    assert original.asked.keys() >= NEW_QUESTIONS
    for change in (EXTREME, ONLY_NULLS) if long else (EXTREME,):
        Run(town.write(tmp_path, CHANGES, with_rare(inputs.neighbour(change))), original)
