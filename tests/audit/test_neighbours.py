import pytest
from hypothesis import example, given, settings

from tests.audit.auditor import Run
from tests.audit.scenarios import EXTREME, ONLY_NULLS, SCENARIOS, neighbours
from tests.support import town


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_with_the_noisy_answers_frozen_a_neighbour_changes_nothing(tmp_path, long, name):
    scenario = SCENARIOS[name]
    original = Run(town.write(tmp_path, scenario.changes, scenario.original()))
    assert original.outcome == "promoted"

    @given(neighbours)
    @example(ONLY_NULLS)
    @example(EXTREME)
    @settings(max_examples=40 if long else 2, phases=["explicit", "generate"])
    def replay(neighbour):
        Run(town.write(tmp_path, scenario.changes, scenario.neighbour(neighbour)), original)

    replay()
