"""Rules through the whole pipeline: in the written file, at the gate, in `verify`, and before spending."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from privgeo_tasks.common import files
from privgeo_tasks.contract import Window
from privgeo_tasks.errors import GateBlocked, InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import runner
from privgeo_tasks.release import verification
from privgeo_tasks.rules import mending
from tests.support import town
from tests.synthesis.attributes.learning import ks

ROWS = 6000
CLOCK = {"type": "datetime", "bounds": ["2024-10-01", "2024-11-01"], "timezone": "Europe/Oslo"}  # an hour repeats
COLUMNS = {
    "size": {"type": "number", "bounds": [0, 300], "step": 0.1},
    "yard": {"type": "number", "step": 0.1},
    "whole plot": {"type": "number", "bounds": [0, 900]},
    "kind": {"type": "category"},
    "rebuilt": {"type": "integer", "bounds": [1900, 2024], "special": [0]},
    "opened": CLOCK,
    "closed": CLOCK | {"nullable": True},
}
RULES = [
    "`whole plot` == size + yard",
    "kind in ['NO', 'never seen'] or rebuilt == 0",
    "closed is None or closed > opened",
]


def records():
    table, rng = town.records(ROWS), np.random.default_rng(1)
    size = table["size"].to_numpy()
    yard = (size * rng.uniform(0, 2, ROWS) * (rng.random(ROWS) < 0.6)).round(1)
    opened = np.datetime64("2024-10-01", "s") + 60 * rng.integers(30 * 1440, size=ROWS)
    is_rebuilt = (table["kind"].to_numpy() == "NO") & (rng.random(ROWS) < 0.4)
    added = {
        "yard": yard,
        "whole plot": (size + yard).round(1),
        "rebuilt": rng.integers(1950, 2024, ROWS) * is_rebuilt,
        "opened": opened,
        "closed": pa.array(opened + 60 * rng.integers(1, 60, ROWS), mask=rng.random(ROWS) < 0.2),
    }
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | added)


def written(folder, rules=RULES, changes=None):
    return town.write(folder, {"columns": COLUMNS, "rules": rules} | (changes or {}), records())


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    return town.release(written(folder, changes={"output.formats": ["csv"]}), town.new_home(folder / "home"), label="a")


def assert_obeyed(job):
    rows = pd.read_parquet(job.release / "data.parquet")
    np.testing.assert_allclose(rows["whole plot"], rows["size"] + rows["yard"], rtol=1e-14)
    assert (rows[["size", "yard", "whole plot"]].round(1) == rows[["size", "yard", "whole plot"]]).all(axis=None)
    assert (rows.kind.isin(["NO", "never seen"]) | (rows.rebuilt == 0)).all()
    assert ((rows.rebuilt == 0) | rows.rebuilt.between(1900, 2024)).all()
    assert (rows.closed.isna() | (rows.closed > rows.opened)).all()
    assert list(rows) == [*COLUMNS, "geometry"]
    return rows


def test_every_written_row_obeys_and_columns_and_durations_stay_right(released):
    rows, real = assert_obeyed(released), records().to_pandas()
    for name in ("size", "yard", "whole plot", "rebuilt"):
        assert ks(real[name], rows[name]) < 0.05
    durations = [(each.closed - each.opened).dropna().dt.total_seconds() for each in (real, rows)]
    assert ks(*durations) < 0.08


def test_rules_hold_in_a_window(tmp_path, home):
    changes = {"time": {"column": "opened", "timezone": "Europe/Oslo"}, "privacy.epsilon": 4}
    window = Window.parse("2024-10-21", "2024-10-28", "Europe/Oslo")
    assert_obeyed(town.release(written(tmp_path, changes=changes), window=window))


def test_the_certificate_lists_the_rules_and_verify_checks_them(released, tmp_path):
    folder = shutil.copytree(released.release, tmp_path / "copy", copy_function=shutil.copyfile)
    certificate = files.read_json(folder / "certificate.json")
    assert certificate["rules"] == RULES
    assert certificate["clamping"]["rebuilt"] == "Values were clamped to between 1900 and 2024, apart from 0."
    assert verification.faults(folder) == []

    table = pq.read_table(folder / "data.parquet")
    yard = table["yard"].to_numpy() + (np.arange(len(table)) < 3)
    pq.write_table(table.set_column(1, table.field("yard"), pa.array(yard)), folder / "data.parquet")
    certificate["sha256"]["data.parquet"] = files.digest_folder(folder)["data.parquet"]
    (folder / "certificate.json").write_text(json.dumps(certificate))
    assert verification.faults(folder) == [f"rules: “{RULES[0]}” is broken in 3 of the rows."]


def test_the_gate_blocks_a_row_that_is_off_its_step(tmp_path, home, monkeypatch):
    monkeypatch.setattr(mending, "obey", lambda book, values, rng: {"size": values["size"] + 0.01})
    with pytest.raises(GateBlocked, match="Blocked on rules: the step of size is broken"):
        town.release(written(tmp_path, [], {"columns": {"size": COLUMNS["size"]}}), label="a")


def test_check_counts_records_that_break_a_rule_and_none_that_are_special(tmp_path, home):
    tally = runner.check(town.job(written(tmp_path, ["size < 170"]), label="a"))
    assert tally.broken_rules == {"size < 170": np.count_nonzero(records()["size"].to_numpy() >= 170)}
    assert not tally.columns["rebuilt"].counts["clamped"]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [(["size < 152", "size > 31"], "over 5% of the records"), (["size > 300"], "no row was")],  # 4% and 3% break those
)
def test_rules_that_do_not_fit_are_refused_with_nothing_spent(tmp_path, home, rules, cause):
    job = town.job(written(tmp_path, rules), label="a")
    with pytest.raises(InputError, match=f"{cause}.*“{rules[0]}”"):
        runner.run(job)
    with Ledger.of(job.home) as ledger:
        assert ledger.booking(job) is None
