import geopandas
import numpy as np
import pytest
import shapely

from privgeo_tasks import api
from privgeo_tasks.contract import load_contract, parse_contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import comparison, replay, runner
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.release import verification
from tests.support import town, tracts

LAYER = tracts.layer()
CASES = tracts.cases(LAYER)


def counts(rows):
    return rows["tract"].value_counts().reindex(LAYER["GEOID"], fill_value=0)


def test_each_row_has_a_code_and_a_point_in_that_area(tmp_path):
    layer = LAYER.to_crs(25832)
    job = town.release(tracts.write(tmp_path, {"output.formats": ["csv"]}, layer, CASES))
    release = api.Release(job.release)
    rows = release.data
    assert rows.crs == layer.crs
    assert shapely.contains(layer.set_index("GEOID").geometry[rows["tract"]].to_numpy(), rows.geometry.to_numpy()).all()
    assert abs(counts(rows) - counts(CASES)).mean() < 12
    is_west = rows["tract"] < LAYER["GEOID"][len(LAYER) // 2]
    assert (rows["sex"][is_west] == "f").mean() - (rows["sex"][~is_west] == "f").mean() > 0.4
    assert "tells nothing more" in release.certificate["located_by"]["note"]
    assert "tells nothing more" in release.report.read_text()
    assert verification.faults(job.release) == []
    replay.replay(job)
    assert comparison.write_comparison(job).exists()


def test_a_kept_group_may_hold_an_area(tmp_path):
    """In the west the women are old, and in the east the men, so no pair shows a link."""
    is_west = CASES["tract"] < LAYER["GEOID"][len(LAYER) // 2]
    cases = CASES.assign(sex=np.where(CASES.index % 2, "f", "m"))
    cases["age"] = ((cases["sex"] == "f") == is_west) * 9
    changes = {"keep": [["tract", "sex", "age"]], "privacy.epsilon": 4, "privacy.budget.epsilon": 4}
    release = api.Release(town.release(tracts.write(tmp_path, changes, LAYER, cases)).release)
    rows = release.data
    is_west = rows["tract"] < LAYER["GEOID"][len(LAYER) // 2]
    assert (((rows["sex"] == "f") == is_west) == (rows["age"] == 9)).mean() > 0.9


def test_stations_keep_their_own_codes_and_exact_points_even_where_two_coincide(tmp_path):
    stations = LAYER.set_geometry(LAYER.representative_point())
    stations.loc[10, "geometry"] = stations.geometry[11]
    rows = api.release(CASES, tracts.write(tmp_path, {"columns": None}, stations)).data
    assert (stations.set_index("GEOID").geometry[rows["tract"]].to_numpy() == rows.geometry.to_numpy()).all()
    assert abs(counts(rows) - counts(CASES)).max() < 8


def test_a_window_of_a_text_file_is_released_with_a_cap_on_each_person(tmp_path):
    CASES.to_csv(tmp_path / "cases.csv", index=False)
    changes = {
        "source.path": "cases.csv",
        "columns": None,
        "time": {"column": "day", "timezone": "UTC"},
        "privacy.unit": {"column": "owner", "max_records": 1},
    }
    rows = api.release(None, tracts.write(tmp_path, changes), window=("2024-01-01", "2024-07-01")).data
    assert len(rows) == pytest.approx(CASES["owner"][CASES["day"] < "2024-07-01"].nunique(), abs=40)
    assert set(rows["tract"]) <= set(LAYER["GEOID"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda codes: codes.astype(int), "lost their leading zeros"),
        (lambda codes: codes.mask(codes.index < 80, codes.str.lstrip("0")), "lost their leading zeros"),
        (lambda codes: codes.mask(codes.index < 80, "1.70311E+10"), "scientific notation"),
        (lambda codes: codes.mask(codes.index < 400, "999"), "over 5% of the codes are not a 'GEOID'"),
        (lambda codes: "x" + codes, "no record has a code"),
        (lambda codes: codes.mask(codes.index < 2000), "have no location"),
    ],
)
def test_codes_that_do_not_fit_the_layer_are_refused_before_any_spending(tmp_path, home, spoil, message):
    with pytest.raises(InputError, match=message):
        town.release(tracts.write(tmp_path, records=CASES.assign(tract=spoil(CASES["tract"]))))
    with Ledger.of(home) as ledger:
        assert ledger.account("town") is None


def test_a_few_unknown_codes_are_unreadable_locations_and_case_and_spaces_are_overlooked(tmp_path):
    layer, codes = LAYER.assign(GEOID="E" + LAYER["GEOID"]), (" e" + CASES["tract"]).mask(CASES.index < 30, "E9")
    tally = runner.check(town.job(tracts.write(tmp_path, None, layer, CASES.assign(tract=codes))))
    assert tally.dropped["no readable location"] == 30 and tally.kept == len(CASES) - 30


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"areas": None}, "source.area: name the public layer"),
        ({"source.crs": "EPSG:4326"}, "remove `x`, `y`, `geometry` and `crs`"),
        ({"geometry.method": "public"}, "source.area: remove it"),
        ({"boundary": "tracts.parquet"}, "boundary: remove it"),
        ({"place_on.path": "tracts.parquet"}, "place_on: remove it"),
    ],
)
def test_keys_that_make_no_sense_beside_codes_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        parse_contract(town.declared(tracts.CODED | changes), tmp_path)


def test_place_takes_more_of_the_budget_the_more_areas_there_are(tmp_path):
    contract = load_contract(tracts.write(tmp_path))
    few, many, most = (make_plan(contract.with_area_count(count))[0].amount for count in (20, 800, 85_000))
    assert few < 0.11 < 0.25 < many < most <= 0.5


def test_a_layer_may_have_more_areas_than_a_category_has_values(tmp_path):
    x, y = np.indices((145, 145)).reshape(2, -1) / 100
    layer = geopandas.GeoDataFrame({"GEOID": np.arange(len(x)).astype(str)}, geometry=shapely.points(x, y), crs=4326)
    records = tracts.cases(layer[:300], rows=20_000)
    rows = api.release(records, tracts.write(tmp_path, {"columns": None}, layer, records)).data
    assert len(rows) == pytest.approx(len(records), rel=0.05)
    assert (rows["tract"].astype(int) < 300).mean() > 0.97  # noise in the empty areas makes few rows


def test_public_polygons_that_are_looked_up_in_their_own_layer_get_their_own_names(tmp_path):
    changes = {"source": {"path": "tracts.parquet"}, "extent": [10, 59, 11, 61], "geometry.method": "public"}
    rows = api.release(None, tracts.write(tmp_path, changes | {"columns": None})).data
    assert len(rows) == len(LAYER) and rows["tract"].notna().all()
    assert shapely.equals(LAYER.set_index("GEOID").geometry[rows["tract"]].to_numpy(), rows.geometry.to_numpy()).all()


def test_each_window_fits_a_cap_of_one_release_whatever_share_the_areas_take(tmp_path):
    x, y = np.indices((60, 60)).reshape(2, -1) / 100
    layer = geopandas.GeoDataFrame({"GEOID": np.arange(len(x)).astype(str)}, geometry=shapely.points(x, y), crs=4326)
    changes = {"time": {"column": "day", "timezone": "UTC"}, "privacy.budget": {"epsilon": 1, "delta": 1e-6}}
    contract = tracts.write(tmp_path, changes, layer, tracts.cases(layer, rows=12_000))
    for window in (("2024-01-01", "2024-07-01"), ("2024-07-01", "2025-01-01")):
        assert len(api.release(None, contract, window=window).data) == pytest.approx(6000, rel=0.15)
