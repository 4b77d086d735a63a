"""The commands `mock`, `sample` and `rehearse`."""

import shutil

import geopandas
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from typer.testing import CliRunner

from privgeo_tasks.cli import app
from privgeo_tasks.contract import load_contract
from privgeo_tasks.errors import GateBlocked, InputError
from privgeo_tasks.reruns import own_source
from tests.reruns import kinds
from tests.reruns.test_intervals import OLD_RELEASE
from tests.support import town


def privgeo(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_mock_rows_need_no_source_and_obey_rules_on_undeclared_domains(tmp_path):
    changes = {
        "columns.total": {"type": "number", "step": 0.25},
        "columns.size": {"type": "number", "bounds": [0, 300], "step": 0.25},
        "columns.year": {"type": "integer", "nullable": True},
        "columns.use": {"type": "category"},
        "rules": ["total == price + size", "year is None or year >= 1900", "use != 'shop' or price > 500"],
    }
    contract = town.write(tmp_path, changes)
    (tmp_path / "town.parquet").unlink()
    for name in ("one.csv", "two.csv"):
        privgeo("mock", contract, "--rows", 500, "--output", name, "--seed", 1)
    rows = pd.read_csv("one.csv")

    assert rows.equals(pd.read_csv("two.csv"))
    assert len(rows) == 500
    assert (rows.total == rows.price + rows["size"]).all()
    assert (rows["size"] % 0.25 == 0).all()
    assert rows.year.min() >= 1900
    assert rows.price[rows.use == "shop"].min() > 500


def test_mock_rows_never_replace_the_source(tmp_path):
    contract = town.write(tmp_path)
    with pytest.raises(InputError, match="own source"):
        privgeo("mock", contract, "--rows", 5, "--output", "town.parquet")
    assert pq.read_table("town.parquet").equals(town.records())


def test_a_sample_may_be_larger_than_its_release_and_is_like_it():
    privgeo("sample", OLD_RELEASE, "--rows", 5000, "--output", "more.geojson", "--seed", 0)
    sample, release = geopandas.read_file("more.geojson"), geopandas.read_parquet(OLD_RELEASE / "data.parquet")

    assert len(sample) == 5000
    assert sample.geometry.x.nunique() > 2 * len(release)
    assert sample.groupby("kind").price.mean().to_dict() == pytest.approx(
        release.groupby("kind").price.mean().to_dict(), rel=0.05
    )


def test_a_sample_of_features_cannot_outnumber_them(tmp_path):
    release = town.release(kinds.network(tmp_path)[0]).release
    with pytest.raises(InputError, match="Ask for at most"):
        privgeo("sample", release, "--rows", 5000, "--output", "more.parquet")


@pytest.mark.parametrize("stand_in", ["made up", "as the source", "as a release"])
def test_a_rehearsal_is_marked_and_leaves_the_home_alone(stand_in, tmp_path, home, monkeypatch):
    monkeypatch.setenv("PRIVGEO_LEDGER_URL", f"sqlite:///{tmp_path / 'real.sqlite'}")
    contract = town.write(tmp_path, {"columns": kinds.PRICE, "time": {"column": "day", "timezone": "UTC"}})
    pq.write_table(town.records(3000, seed=1), "public.parquet")
    options = {
        "made up": ["--rows", 3000],
        "as the source": ["--stand-in", "public.parquet"],
        "as a release": ["--stand-in", OLD_RELEASE / "data.parquet"],
    }
    privgeo("rehearse", contract, *options[stand_in], "--seed", 0)
    report, data = sorted((tmp_path / "town-rehearsal").iterdir())

    assert "REHEARSAL: no privacy guarantee" in report.read_text(encoding="utf-8")
    assert b"no privacy guarantee" in pq.read_schema(data).metadata[b"privgeo"]
    assert [path.name for path in home.root.iterdir()] == ["key"]
    assert not (tmp_path / "real.sqlite").exists()


@pytest.mark.parametrize("stand_in", ["extracts/2024-01.parquet", "link.parquet", "copy.parquet", "extracts"])
def test_a_rehearsal_refuses_the_source_under_any_name(stand_in, tmp_path):
    contract = town.write(tmp_path, {"source.path": "extracts/{start:%Y-%m}.parquet"})
    (tmp_path / "extracts").mkdir()
    source = shutil.copy(shutil.move("town.parquet", "copy.parquet"), tmp_path / "extracts/2024-01.parquet")
    (tmp_path / "link.parquet").symlink_to(source)

    with pytest.raises(InputError, match="own source"):
        privgeo("rehearse", contract, "--stand-in", stand_in)
    assert not (tmp_path / "town-rehearsal").exists()


SAVED_AGAIN = {
    "rounded and shuffled": lambda rows: rows.sample(frac=1, random_state=0).round({"lon": 5, "lat": 5}),
    "a sample": lambda rows: rows[::20],
    "among other rows": lambda rows: pd.concat([rows, town.records(20_000, seed=1).to_pandas()]),
}


@pytest.mark.parametrize("saving", SAVED_AGAIN)
def test_a_rehearsal_refuses_the_records_of_the_source_however_they_were_saved(saving, tmp_path):
    contract = town.write(tmp_path, {"source.path": "extract-{start:%Y-%m}.parquet"})
    for month in ("01", "02"):  # cumulative extracts repeat their records
        shutil.copy("town.parquet", f"extract-2024-{month}.parquet")
    SAVED_AGAIN[saving](town.records().to_pandas()).to_csv("saved.csv", index=False)

    with pytest.raises(InputError, match="holds records of the contract's own source"):
        privgeo("rehearse", contract, "--stand-in", "saved.csv")


@pytest.mark.parametrize("decimals", [1, 2, 3])
def test_rows_that_match_by_chance_are_not_taken_for_the_source(decimals, tmp_path):
    real, public = (town.records(seed=seed).to_pandas().round(decimals) for seed in (0, 1))
    contract = load_contract(town.write(tmp_path, {"columns.price": None, "columns.size": None}, pa.table(real)))
    stand_in = load_contract(town.write(tmp_path / "public", {"columns.price": None, "columns.size": None}))

    for rows in (public, public[:500]):
        rows.to_parquet(stand_in.source.path)
        own_source.refuse_its_records(contract, stand_in)
    real[::-1].to_parquet(stand_in.source.path)
    with pytest.raises(InputError, match="own source"):
        own_source.refuse_its_records(contract, stand_in)
    (tmp_path / "town.parquet").unlink()
    own_source.refuse_its_records(contract, stand_in)


def test_reprojected_shapes_are_recognised_as_the_source(tmp_path):
    contract, _ = kinds.parcels(tmp_path)
    parcels = geopandas.read_parquet(load_contract(contract).source.path).to_crs(3857)
    parcels.loc[:1, "geometry"] = [None, shapely.Polygon()]
    parcels.to_file("saved.gpkg")

    with pytest.raises(InputError, match="own source"):
        privgeo("rehearse", contract, "--stand-in", "saved.gpkg")


@pytest.mark.parametrize("crs", [4326, 25832])
def test_replicates_and_samples_stay_inside_the_boundary(crs, tmp_path, monkeypatch):
    monkeypatch.setattr("privgeo_tasks.reruns.tuning.REPLICATES", 1)
    land = shapely.box(10.6, 59.85, 10.9, 60).difference(shapely.box(10.698, 59.86, 10.702, 59.99))
    land = geopandas.GeoSeries([land], crs=4326).to_crs(crs)
    land.to_file("land.gpkg")
    release = town.release(town.write(tmp_path, {"columns": None, "boundary": "land.gpkg"})).release
    (tmp_path / "land.gpkg").unlink()

    privgeo("replicates", release, "--output", "drawn")
    privgeo("sample", release, "--rows", 5000, "--output", "drawn/sample.parquet")

    for name in ("replicate-01", "sample"):
        assert geopandas.read_parquet(f"drawn/{name}.parquet").to_crs(crs).within(land[0]).all()
    assert geopandas.read_file(release / "boundary.geojson").geometry.geom_equals(land).all()
    (release / "boundary.geojson").unlink()
    with pytest.raises(InputError, match="not a whole release"):
        privgeo("sample", release, "--rows", 50, "--output", "more.parquet")


def test_a_rehearsal_says_when_the_gate_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("privgeo_tasks.release.checks.score_fault", lambda scores, thresholds: "price is off.")
    with pytest.raises(GateBlocked, match=r"no budget was spent.*price is off"):
        privgeo("rehearse", town.write(tmp_path, {"columns": None}), "--rows", 2000, "--seed", 0)
