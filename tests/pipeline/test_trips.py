"""Trips, from the contract to the exports."""

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from scipy.stats import ks_2samp, spearmanr

from privgeo_tasks import api, checkpoints
from privgeo_tasks.contract import parse_contract
from privgeo_tasks.errors import GateBlocked, InputError
from privgeo_tasks.geo import wkb
from privgeo_tasks.release import geoparquet, verification
from privgeo_tasks.release.geometry_check import geometry_fault
from privgeo_tasks.report.flows import flow_map
from privgeo_tasks.synthesis.trips.lengths import Lengths
from tests.support import town, trips

FORMATS = {"csv": "csv", "gpkg": "gpkg", "geojson": "geojson", "flatgeobuf": "fgb", "shapefile": "shp"}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trips")
    changes = trips.CHANGES | {"output": {"formats": list(FORMATS), "crs": "EPSG:32632"}}
    job = town.release(town.write(folder, changes, trips.records()), town.new_home(folder / "home"))
    return job, geopandas.read_parquet(job.release / "data.parquet")


def test_direction_length_and_its_link_survive(released):
    _, data = released
    real = trips.records().to_pandas()
    real_steps_m = np.array([real.to_lon - real.lon, real.to_lat - real.lat]) * trips.METRES_PER_DEGREE
    east_m, north_m = trips.steps_m(data)
    lengths_m = np.hypot(east_m, north_m)
    assert list(data) == ["fare", "geometry", "to"]
    assert ks_2samp(lengths_m, np.hypot(*real_steps_m)).statistic < 0.06
    assert (lengths_m == 0).mean() == pytest.approx(0.1, abs=0.03)
    assert east_m.mean() > 0.6 * real_steps_m[0].mean()
    assert spearmanr(lengths_m, data.fare).statistic > 0.75


def test_the_second_end_and_the_length_are_gated(released):
    job, _ = released
    gated = {score["subject"] for score in job.certificate()["scores"] if score["band"]}
    assert gated == {"fare", "geometry x", "geometry y", "to x", "to y", "to length"}
    assert verification.faults(job.release) == []
    assert flow_map(job).count("<path") > 20


@pytest.mark.parametrize("suffix", FORMATS.values())
def test_exports_hold_the_destination_as_coordinates_in_their_own_crs(released, suffix):
    job, data = released
    x, y, crs = ("to_lon", "to_lat", 4326) if suffix == "geojson" else ("to_x", "to_y", 32632)
    copy, ends = geopandas.read_file(job.release / f"data.{suffix}"), data["to"].to_crs(crs)
    assert np.allclose(np.sort(copy[[x, y]].astype(float), axis=0), np.sort(ends.get_coordinates(), axis=0), 0, 1e-6)


def test_the_gate_finds_a_destination_outside(released):
    job, _ = released
    path = checkpoints.DATA.path(job)
    sound, table = path.read_bytes(), geoparquet.read_row_group(path, 0)
    x, y, _ = wkb.to_points(table["to"])
    strayed = table | {"to": wkb.from_points(np.append(x[1:], 20), y)}
    layout = geoparquet.schema(job.contract.columns, "EPSG:4326", ["Point"], job.contract.destination)
    path.unlink()
    geoparquet.write(path, layout, [strayed])
    fault = geometry_fault(job)
    path.write_bytes(sound)
    assert fault.startswith("1 features are not points inside")


def test_the_gate_blocks_ends_that_are_paired_at_random(monkeypatch):
    monkeypatch.setattr(Lengths, "mend", lambda _, origins_m, paired_m, drawn_m, rng: rng.permutation(drawn_m, axis=1))
    with pytest.raises(GateBlocked, match="'to length' scores"):
        api.release(trips.records().to_pandas(), town.declared({"columns": {"to": trips.POINT}}))


def as_geodataframe(rows=3000):
    real = trips.records(rows).to_pandas()
    ends = {"to": geopandas.points_from_xy(real.to_lon, real.to_lat, crs=4326)}
    return geopandas.GeoDataFrame(ends, geometry=geopandas.points_from_xy(real.lon, real.lat), crs=4326)


def test_a_geodataframe_with_two_geometries_keeps_both_ends_in_the_boundary(tmp_path):
    boundary = shapely.Point(10.76, 59.92).buffer(0.09)
    geopandas.GeoSeries([boundary], crs=4326).to_file(tmp_path / "land.gpkg")
    changes = {"source": None, "columns": {"to": {"type": "point"}}, "boundary": str(tmp_path / "land.gpkg")}
    source = as_geodataframe()
    data = api.release(source, town.declared(changes | {"accept.outside": True})).data
    assert data.within(boundary).all() and data["to"].within(boundary).all()
    assert len(data) == pytest.approx((source.within(boundary) & source["to"].within(boundary)).sum(), rel=0.1)


def test_trips_far_shorter_than_the_gaps_between_points_keep_their_length():
    real = trips.records(8000, reach_m=30).to_pandas()
    data = api.release(real, town.declared({"columns": {"to": trips.POINT}})).data
    assert np.median(np.hypot(*trips.steps_m(data))) == pytest.approx(32, rel=0.15)


def test_on_stations_both_ends_are_stations_and_each_flow_is_kept(tmp_path):
    stations = np.array([[10.7, 10.72, 10.78, 10.82], [59.91, 59.91, 59.95, 59.89]])
    geopandas.GeoSeries.from_xy(*stations, crs=4326).to_file(tmp_path / "stations.gpkg")
    flows = np.array([[200, 900, 0, 100], [100, 0, 700, 0], [0, 50, 300, 600], [800, 0, 50, 0]])
    starts, stops = np.repeat(np.indices(flows.shape).reshape(2, -1), flows.ravel(), axis=1)
    real = pandas.DataFrame(np.vstack([stations[:, starts], stations[:, stops]]).T)
    real.columns = ["lon", "lat", "to_lon", "to_lat"]
    changes = {"columns": {"to": trips.POINT}, "place_on": {"path": str(tmp_path / "stations.gpkg")}}
    data = api.release(real, town.declared(changes)).data
    starts, stops = (np.isclose(data[end].x.to_numpy()[:, None], stations[0], 0, 1e-7) for end in ("geometry", "to"))
    assert starts.any(axis=1).all() and stops.any(axis=1).all()
    assert np.abs(starts.T @ stops.astype(int) - flows).max() < 80


def test_two_geometries_in_different_crss_are_refused():
    source = as_geodataframe(100)
    with pytest.raises(InputError, match="Give both ends in one CRS"):
        api.release(source.to_crs(32632), town.declared({"source": None, "columns": {"to": {"type": "point"}}}))


def test_a_destination_is_read_from_wkt():
    real = trips.records(3000).to_pandas()
    real["to"] = shapely.to_wkt(shapely.points(real.to_lon, real.to_lat))
    data = api.release(real, town.declared({"columns": {"to": {"type": "point"}}})).data
    assert trips.steps_m(data)[0].mean() > 500


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda real: real.assign(to_lon=real.to_lat, to_lat=real.to_lon), "columns.to: x and y look swapped"),
        (lambda real: real.assign(to_lon=real.to_lon + 5), "columns.to: no trip ends in the extent"),
        (lambda real: real.assign(to_lon="east"), "columns.to: over 5% of the values are not numbers"),
        (lambda real: real.assign(to_lon=real.to_lon.where(real.index % 2 == 0)), "have no location"),
        (lambda real: real.drop(columns="to_lat"), "no column 'to_lat'"),
    ],
)
def test_misread_destinations_are_refused(change, words):
    with pytest.raises(InputError, match=words):
        api.release(change(trips.records(500).to_pandas()), town.declared(trips.CHANGES))


def test_trips_given_as_lines_are_pointed_to_the_point_column():
    lines = pandas.DataFrame({"wkt": ["LINESTRING (10.7 59.9, 10.8 59.95)"] * 50})
    with pytest.raises(InputError, match="column of type point"):
        api.release(lines, town.declared({"source": {"crs": "EPSG:4326", "geometry": "wkt"}, "columns": None}))


def test_windows_and_a_cap_on_each_person_hold_for_trips(tmp_path):
    changes = {"privacy.epsilon": 4, "privacy.unit": {"column": "owner", "max_records": 2}}
    changes |= {"time": {"column": "day", "timezone": "UTC"}}
    real = trips.records()
    release = api.release(
        None, town.write(tmp_path, trips.CHANGES | changes, real), window=("2024-01-01", "2024-07-01")
    )
    sensitivities = {asked["name"]: asked["sensitivity"] for asked in release.certificate["measurements"]}
    assert sensitivities["trip flows"] == sensitivities["trip lengths"] == sensitivities["destination cells"] == 2
    assert 2300 < len(release.data) < 3000


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"columns.via": {"type": "point"}}, "at most one column of type point"),
        ({"geometry": {"method": "public"}}, "only geometry.method: synthesize"),
        ({"geometry": {"method": "displace", "radius_m": 50}}, "only geometry.method: synthesize"),
        ({"columns.to.y": None}, "write both `x` and `y`"),
        ({"columns.to.x": "lon"}, "another name than 'lon'"),
        ({"columns.to.nullable": True}, "a trip needs both ends"),
        ({"columns.fare.x": "lon"}, "remove `x`"),
        ({"columns.to_lon": {"type": "number"}}, "taken by the point 'to'"),
        ({"keep": [["fare", "to"]]}, "is a location and no attribute"),
    ],
)
def test_contracts_that_misuse_a_point_are_refused(tmp_path, changes, words):
    with pytest.raises(InputError, match=words):
        parse_contract(town.declared(trips.CHANGES | changes), tmp_path)


def test_a_point_is_no_attribute_but_is_kept_and_binds_the_label(tmp_path):
    contract = parse_contract(town.declared(trips.CHANGES), tmp_path)
    assert list(contract.columns) == ["fare"]
    assert parse_contract(contract.declared(), tmp_path) == contract
    assert contract.terms() != parse_contract(town.declared(trips.CHANGES | {"columns.to": None}), tmp_path).terms()
