"""The table of checkpoints says truly which stage writes and reads each."""

from collections import defaultdict

import pytest

from privgeo_tasks import checkpoints
from privgeo_tasks.checkpoints.kinds import File
from privgeo_tasks.pipeline import runner
from tests.support import town
from tests.support.programs import ROOT


@pytest.mark.slow
def test_stages_touch_the_checkpoints_that_the_table_gives_them(tmp_path, monkeypatch):
    stages, touched, path = [], defaultdict(set), File.path
    monkeypatch.setattr(File, "path", lambda file, job: touched[file].add(stages[-1]) or path(file, job))
    table = [value for value in vars(checkpoints).values() if isinstance(value, File)]

    for contract in (town.write(tmp_path), ROOT / "examples" / "town-streets.yaml"):
        stages.append("allocate")  # whose checks come first
        runner.run(town.job(contract), stages.append)

    assert touched == {file: {file.written_by, *file.read_by.split()} for file in table}
