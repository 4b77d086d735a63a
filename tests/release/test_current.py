"""Exporting a dataset's current releases, and withdrawing one."""

import json
import shutil

import geopandas
import pandas
import pyogrio
import pytest

from privgeo_tasks import api
from privgeo_tasks.commands.backfill import backfill
from privgeo_tasks.commands.judge import judge
from privgeo_tasks.common import files
from privgeo_tasks.contract import Window
from privgeo_tasks.errors import GateBlocked, InputError
from privgeo_tasks.ledger import Ledger, integrity
from privgeo_tasks.pipeline import runner
from privgeo_tasks.pipeline.comparison import write_comparison
from privgeo_tasks.release import withdrawal
from privgeo_tasks.report import ledger_page
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job
from privgeo_tasks.workspace.stages import STAGES
from tests.support import town, trips
from tests.support.programs import ROOT

FIRST, SECOND = ("2024-01-01", "2024-07-01"), ("2024-07-01", "2025-01-01")
KIND = town.CONTRACT["columns"]["kind"]
EARLY = {"time": {"column": "day", "timezone": "UTC"}, "columns.size": None, "columns.kind": None}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A half year, its correction, and another half with one more column, another type and another CRS."""
    folder = tmp_path_factory.mktemp("halves")
    home, early = town.new_home(folder / "home"), town.write(folder / "early", EARLY)
    for label in ("wrong", "first"):
        town.release(early, home, label=label, window=Window.parse(*FIRST))
    late = EARLY | {"columns.kind": KIND, "columns.price.type": "number"}
    late = town.write(folder / "late", late | {"source.crs": "EPSG:4258"})
    town.release(late, home, label="second", window=Window.parse(*SECOND))
    return home


@pytest.fixture
def releases(made, home):
    shutil.copytree(made.root, home.root, dirs_exist_ok=True)
    return home.releases / "town"


def test_each_current_row_is_there_once_with_its_label_and_window(releases):
    with pytest.warns(UserWarning, match="'kind' is null in the rows of 1 of the releases"):
        joined = api.current("town")
    assert list(joined) == ["label", "window_start", "window_end", "price", "kind", "geometry"]
    assert list(joined.label.unique()) == ["first", "second"] and joined.crs == "EPSG:4258"
    for label, window in {"first": FIRST, "second": SECOND}.items():
        rows, alone = joined[joined.label == label], api.Release(releases / label).data
        assert rows.price.tolist() == alone.price.tolist()
        assert rows.geometry.x.to_numpy() == pytest.approx(alone.geometry.x.to_numpy(), abs=1e-6)
        assert {*rows.window_start, *rows.window_end} == {pandas.Timestamp(day, tz="UTC") for day in window}
        assert rows.kind.isna().all() == (label == "first")


@pytest.mark.filterwarnings("ignore:'kind' is null")
@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".fgb", ".csv", ".geojson"])
def test_every_format_holds_the_same_rows(releases, tmp_path, suffix):
    crs = "EPSG:4326" if suffix == ".geojson" else "EPSG:25832"
    expected = api.current("town").to_crs(crs)
    written = pyogrio.read_dataframe(api.export("town", tmp_path / f"all.v2{suffix}", crs=crs))
    assert written.label.value_counts().to_dict() == expected.label.value_counts().to_dict()
    assert written.price.sum() == pytest.approx(expected.price.sum())
    assert written.total_bounds == pytest.approx(expected.total_bounds) and written.crs == crs


def test_types_that_do_not_mix_become_text_and_a_column_keeps_its_name(tmp_path):
    table = town.records().rename_columns({"kind": "label"})
    for window, price in {FIRST: "integer", SECOND: "date"}.items():
        columns = {"label": KIND, "price": {"type": price, "bounds": [0, 1000]}}
        if price == "date":
            table, columns["price"]["bounds"] = table.set_column(2, "price", table["day"]), list(SECOND)
        town.release(town.write(tmp_path, EARLY | {"columns": columns}, table), window=Window.parse(*window))
    done = town.privgeo("export", "town", "--output", tmp_path / "all.parquet")
    assert "of 2 releases" in done.stdout and "'price' is written as text" in done.stdout
    joined = geopandas.read_parquet(tmp_path / "all.parquet")
    assert joined.price.iloc[0].isdigit() and joined.price.iloc[-1].startswith("202")
    assert joined.label_2.nunique() == 2 and set(joined.label) == {"NO", "NA", "007"}


def test_an_export_is_refused_with_nothing_written(releases, made, tmp_path):
    source = made.root.parent / "late" / "town.parquet"
    before = source.read_bytes()
    for output, cause in {
        releases / "all.gpkg": "where releases are kept",
        tmp_path / "all.xlsx": "ends in .parquet",
        tmp_path / "nowhere" / "all.csv": "a folder you can write to",
        source: "own records",
    }.items():
        with pytest.raises(InputError, match=cause):
            api.export("town", output)
    with pytest.raises(InputError, match="no current release of 'village'"):
        api.export("village", tmp_path / "all.csv")
    shutil.copy(releases / "wrong" / "data.parquet", releases / "first")
    with pytest.raises(InputError, match="first is missing or has changed"):
        api.export("town", tmp_path / "all.csv")
    assert source.read_bytes() == before and [path.name for path in tmp_path.iterdir()] == ["home"]


def test_a_withdrawn_release_is_gone_and_nothing_is_refunded(releases, home):
    job = Job.load_pinned(home, "town", "first")
    write_comparison(job)
    with Ledger.of(home) as ledger:
        before = ledger.account("town").usage()
        done = town.privgeo("withdraw", "town", "first", "--reason", "the <wrong> extract")
        assert done.returncode == 0, done.stderr
        account = ledger.account("town")
    assert account.usage() == before and account.bookings["first"].status == "withdrawn"
    assert [path.name for path in home.root.glob("*/town/first/**/[!.]*")] == ["contract.json"]
    index = files.read_json(releases / "index.json")
    assert [release["label"] for release in index["releases"]] == ["second"]
    assert (index["superseded"], index["withdrawn"]) == (["wrong"], ["first"])
    assert set(api.current("town").label) == {"second"} and integrity.home_faults(home) == []
    assert "the <wrong> extract" in town.privgeo("ledger", "history", "town").stdout
    view = ledger_page.release_view(account, account.bookings["first"])
    page = ledger_page.render("release.html", "/", "nonce", release=view)
    assert "the &lt;wrong&gt; extract" in page and "<iframe" not in page and "data.parquet" not in page


def test_nothing_brings_a_withdrawn_release_back(releases, home, tmp_path):
    api.withdraw("town", "first", reason="wrong")
    job = Job.load_pinned(home, "town", "first")
    for attempt in [lambda: runner.run(job), *(lambda stage=stage: runner.run_stage(job, stage) for stage in STAGES)]:
        with pytest.raises(InputError, match="was withdrawn"):
            attempt()
    assert not job.release.exists()

    town.release(town.write(tmp_path, EARLY), label="part", window=Window.parse("2024-01-01", "2024-06-01"))
    assert [release["label"] for release in files.read_json(releases / "index.json")["releases"]] == ["part", "second"]


def test_a_ledger_from_before_a_withdrawal_is_refused(releases, made, home):
    api.withdraw("town", "first", reason="wrong")
    shutil.copy(made.root / "ledger.sqlite", home.root)
    with pytest.raises(InputError, match="old copy"):
        Ledger.of(home)


def test_a_repeat_finishes_a_withdrawal_and_keeps_other_peoples_files(releases, home, monkeypatch):
    notes = releases / "first" / "notes.txt"
    notes.write_text("mine")
    with monkeypatch.context() as crashing, pytest.raises(ZeroDivisionError):
        crashing.setattr(withdrawal, "_remove_release", lambda *arguments: 1 / 0)
        api.withdraw("town", "first", reason="wrong")
    assert "privgeo withdraw" in integrity.home_faults(home)[0]
    assert withdrawal.withdraw(home, "town", "first", "again") == [notes]
    with Ledger.of(home) as ledger:
        assert [entry.facts for entry in ledger.history("town") if entry.kind == "withdrawn"] == [{"reason": "wrong"}]
    assert integrity.home_faults(home) == []


def test_a_withdrawal_needs_a_release_and_a_reason(releases):
    index = json.loads((releases / "index.json").read_text())
    for label, reason, cause in [("third", "why", "no release"), ("..", "why", "cannot be"), ("first", " ", "reason")]:
        with pytest.raises(InputError, match=cause):
            api.withdraw("town", label, reason=reason)
    assert files.read_json(releases / "index.json") == index and (releases / "first" / "data.parquet").exists()


def test_a_release_of_the_first_version_is_exported_and_withdrawn(tmp_path, monkeypatch):
    stored = shutil.copytree(ROOT / "tests" / "fixtures" / "format-1" / "home", tmp_path / "stored")
    monkeypatch.setenv("PRIVGEO_HOME", str(stored))
    (label,) = api.current("town").label.unique()
    api.withdraw("town", label, reason="old")
    assert [path.name for path in (stored / "releases" / "town").iterdir()] == ["index.json"]
    assert integrity.home_faults(Home.locate()) == []


def test_tables_go_too_and_a_backfill_passes_over_the_window(either_database, tmp_path, capsys):
    contract = town.write(tmp_path, EARLY | {"schedule": "@yearly", "columns": {"kind": KIND}, "tables": [["kind"]]})
    job = town.release(contract, window=Window.parse("2024-01-01", "2025-01-01"))
    api.withdraw("town", job.label, reason="wrong")
    backfill(contract, "2024-01-01", "2025-01-01")
    assert f"{job.label}: withdrawn." in capsys.readouterr().out and not job.release.exists()


def test_a_blocked_release_that_was_withdrawn_cannot_be_judged_again(tmp_path):
    job = town.job(town.write(tmp_path, {"gate.max_ks": 0.99, "accept.likely_block": True}))
    with pytest.raises(GateBlocked):
        runner.run(job)
    api.withdraw("town", "all", reason="wrong")
    with pytest.raises(InputError, match="was withdrawn"):
        judge("town", "all", max_ks=0.1)


def test_both_ends_of_a_trip_are_exported(tmp_path):
    released = api.Release(town.release(town.write(tmp_path, trips.CHANGES, trips.records())).release).data
    joined = api.current("town", crs="EPSG:25832")
    assert joined["to"].geom_equals_exact(released["to"].to_crs(25832), 0.01).all() and joined.window_end.isna().all()
    assert len(pyogrio.read_dataframe(api.export("town", tmp_path / "trips.gpkg"), layer=0)) == len(released)
