import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from privgeo_tasks import api
from privgeo_tasks.contract import load_contract, parse_contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements.count_tables import CountNoise
from privgeo_tasks.pipeline import replay
from privgeo_tasks.pipeline.stages import perturb_codes
from privgeo_tasks.privacy.noise import Noise
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.release import verification
from privgeo_tasks.synthesis.whole_counts import with_totals
from tests.support import town, tracts

LAYER = tracts.layer()


def counted(rows, table):
    """The rows' count in each of a published table's cells."""
    keys = list(table.columns[: table.columns.get_loc("count")])
    sizes = pd.DataFrame(rows).groupby(keys, dropna=False).size().rename("rows").reset_index()
    return table.merge(sizes.astype(table.dtypes[keys]), how="left")["rows"].fillna(0)


def test_one_table_with_all_of_epsilon_is_near_a_plain_noisy_count_and_the_rows_are_its_counts(tmp_path):
    layer = tracts.layer(side=40)
    cases = tracts.cases(layer, rows=40_000)
    release = api.release(cases, tracts.write(tmp_path, {"columns": None, "tables": [["tract"]]}, layer, cases))
    table = release.tables["tract"]
    true = counted(cases, table)
    assert list(table["tract"]) == list(layer["GEOID"])
    assert abs(table["count"] - true).mean() < 1.1
    assert 0.95 <= true.between(table["low"], table["high"]).mean() < 0.98
    assert (counted(release.data, table) == table["count"]).all()
    assert [charge["name"] for charge in release.certificate["charges"]] == ["tables", "scores"]


def test_tables_list_every_combination_with_rates_and_are_certified(tmp_path):
    cases = tracts.cases(LAYER).replace({"sex": {"m": "=m"}})
    cases.loc[:399, "sex"] = None
    changes = {
        "areas.tract.population": "people",
        "columns.sex": {"type": "category", "values": ["f", "=m", "unheld"], "nullable": True},
        "tables": [["tract"], ["sex", "tract"], ["age"]],
    }
    job = town.release(tracts.write(tmp_path, changes, LAYER, cases))
    release = api.Release(job.release)
    totals, by_sex, ages = release.tables.values()
    assert len(by_sex) == 4 * len(LAYER) and list(ages["age"]) == list(range(10))
    assert set(by_sex["sex"].dropna()) == {"f", "'=m", "unheld"}
    assert abs(by_sex.groupby("tract")["count"].sum().to_numpy() - totals["count"]).mean() < 1
    by_sex["sex"] = by_sex["sex"].str.lstrip("'")
    for table in (totals, by_sex, ages):
        assert ((table["low"] >= 0) & (table["low"] <= table["count"]) & (table["count"] <= table["high"])).all()
        assert counted(cases, table).between(table["low"], table["high"]).mean() >= 0.8
        assert abs(counted(release.data, table) - table["count"]).mean() < 1
    assert np.isnan(totals["rate"][0]) and "rate" not in ages
    assert np.allclose(totals["rate"][1:], (1000 * totals["count"] / LAYER["people"])[1:], atol=1e-4)

    assert verification.faults(job.release) == []
    replay.replay(job)
    published = job.release / "tables" / "sex-tract.csv"
    whole = published.read_bytes()
    published.write_bytes(whole + b"\n")
    assert verification.faults(job.release) == ["files: tables/sex-tract.csv does not match its SHA-256."]
    town.release(tmp_path / "town.yaml")
    assert published.read_bytes() == whole


def test_points_are_counted_by_area_once_and_drawn_to_agree(tmp_path):
    wards = tracts.layer(side=25)  # far smaller than the cells that the rest of ε can count
    wards = wards.set_geometry(wards.envelope)[:-200]
    wards.to_parquet(tmp_path / "wards.parquet")
    changes = {"areas.ward": {"path": "wards.parquet", "field": "GEOID"}, "tables": [["ward"]], "columns": None}
    release = api.release(None, town.write(tmp_path, changes))
    table, records = release.tables["ward"], town.records()
    true = [shapely.contains_xy(ward, records["lon"], records["lat"]).sum() for ward in wards.geometry]
    assert abs(table["count"] - true).mean() < 1.5
    assert abs(counted(release.data, table) - table["count"]).mean() < 0.1
    assert "areas" not in [charge["name"] for charge in release.certificate["charges"]]


@pytest.mark.parametrize(("mechanism", "scale"), [("laplace", 0.2), ("laplace", 1.1), ("laplace", 30), ("gaussian", 4)])
def test_a_margin_is_the_least_that_covers_95_percent_of_the_real_noise(mechanism, scale):
    noise, sizes = CountNoise(mechanism, scale), abs(Noise(bytes(32), mechanism, scale).at(np.arange(400_000)))
    assert (sizes < noise.margin).mean() < 0.95 <= noise.coverage
    assert (sizes <= noise.margin).mean() == pytest.approx(noise.coverage, abs=0.002)
    assert np.square(sizes).mean() == pytest.approx(noise.variance, rel=0.05)


def test_cells_are_whole_and_add_up_to_their_totals():
    rng = np.random.default_rng(0)
    totals = rng.integers(30, size=500)
    by_column = np.array([0, 50, 1000, totals.sum() - 1050])
    counts = with_totals(rng.integers(-10, 20, size=(500, 4)), [totals, by_column], exact_axis=0)
    assert abs(counts.sum(axis=0) - by_column).max() < 40
    assert counts.min() == 0 and (counts.sum(axis=1) == totals).all()


def test_few_tables_get_laplace_noise_and_many_gaussian(tmp_path):
    names = [f"flag{index}" for index in range(12)]

    def mechanism(count):
        changes = {"columns": {name: {"type": "boolean"} for name in names}}
        contract = load_contract(tracts.write(tmp_path, changes | {"tables": [["tract", n] for n in names[:count]]}))
        return next(charge.mechanism for charge in make_plan(contract) if charge.name == "tables")

    assert [mechanism(count) for count in (1, 3, 12)] == ["laplace", "laplace", "gaussian"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tables": [["height"]]}, "found 'height'"),
        ({"tables": [["tract", "sex"], ["sex", "tract"]]}, "only once"),
        ({"tables": [["sex"]], "columns.sex.values": None}, "add `values` to columns.sex"),
        ({"tables": [["age"]], "columns.age.type": "number"}, "is of type number"),
        ({"tables": [["count"]], "columns.count.type": "boolean"}, "has a figure named 'count'"),
        ({"tables": [["a/b"], ["a b"]], "columns.a/b.type": "boolean", "columns.a b.type": "boolean"}, "a_b.csv"),
        ({"tables": [["tract", "sex"]], "independent": ["sex"]}, "listed under `independent`"),
    ],
)
def test_tables_that_cannot_be_listed_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        parse_contract(town.declared(tracts.CODED | changes), tmp_path)


def test_tables_over_the_limit_are_refused_before_the_records_are_read(tmp_path):
    with pytest.raises(InputError, match=r"36,000,036 cells, and the limit is 5,000,000.*\[tract, age\]"):
        town.release(tracts.write(tmp_path, {"columns.age.bounds": [0, 10**6], "tables": [["tract", "age"]]}))


def test_a_table_whose_noise_would_swamp_a_column_is_refused_until_that_column_has_its_own(tmp_path, home):
    cases, wide = tracts.cases(LAYER), {"columns.age.bounds": [0, 1000], "tables": [["tract", "age"]]}
    with pytest.raises(InputError, match=r"would swamp the totals of 'age'.*add the table \[age\]"):
        town.release(tracts.write(tmp_path, wide, LAYER, cases))
    with Ledger.of(home) as ledger:
        assert not ledger.datasets()
    town.release(tracts.write(tmp_path, wide | {"tables": [["tract", "age"], ["tract"], ["age"]]}, LAYER, cases))


def test_rows_agree_with_tables_across_partitions_and_still_obey_rules(tmp_path, monkeypatch):
    monkeypatch.setattr(perturb_codes, "PARTITION_ROWS", 1500)
    cases = tracts.cases(LAYER).assign(limit=lambda rows: rows["age"] + 1)
    changes = {
        "columns.limit": {"type": "integer", "bounds": [0, 10]},
        "rules": ["limit > age"],
        "tables": [["tract", "sex"], ["age"]],
    }
    release = api.release(cases, tracts.write(tmp_path, changes))
    assert (release.data["limit"] > release.data["age"]).all()
    for table in release.tables.values():
        assert abs(counted(release.data, table) - table["count"]).mean() < 0.5


def test_a_number_is_listed_by_its_steps_and_special_values(tmp_path):
    cases = tracts.cases(LAYER).assign(dose=lambda rows: np.where(rows["age"] < 2, -9, rows["age"] / 30))
    dose = {"type": "number", "bounds": [0, 0.3], "step": 0.1, "special": [-9]}
    release = api.release(cases, tracts.write(tmp_path, {"columns": {"dose": dose}, "tables": [["dose"]]}))
    table = release.tables["dose"]
    assert list(table["dose"]) == [-9, 0, 0.1, 0.2, 0.3]
    assert abs(counted(cases.round({"dose": 1}), table) - table["count"]).max() < 40
    assert abs(counted(release.data, table) - table["count"]).max() < 10


def test_an_area_outside_the_release_has_no_line_and_one_that_the_extent_cuts_has_no_rate(tmp_path):
    boxes = {
        "inside": (10.6, 59.85, 10.8, 59.97),
        "partly at sea": (10.6, 59.97, 10.85, 60.0),
        "at sea": (10.6, 59.99, 10.7, 60.0),
        "cut": (10.8, 59.85, 11.5, 59.97),
        "adjoining": (10.5, 59.85, 10.6, 60.0),
        "far": (12, 61, 13, 62),
    }
    wards = {"name": list(boxes), "people": 1000, "geometry": [shapely.box(*box) for box in boxes.values()]}
    geopandas.GeoDataFrame(wards, crs=4326).to_file(tmp_path / "wards.gpkg")
    geopandas.GeoSeries([shapely.box(10, 59, 14, 59.98)], crs=4326).to_file(tmp_path / "land.gpkg")
    areas = {"ward": {"path": "wards.gpkg", "field": "name", "population": "people"}}
    changes = {"columns": None, "boundary": "land.gpkg", "areas": areas, "tables": [["ward"]]}

    release = api.Release(town.release(town.write(tmp_path, changes)).release)

    table = release.tables["ward"]
    has_rate = dict(zip(table["ward"], table["rate"].notna(), strict=True))
    assert has_rate == {"cut": False, "inside": True, "partly at sea": True}
    assert release.certificate["tables"][0]["cells"] == 3
