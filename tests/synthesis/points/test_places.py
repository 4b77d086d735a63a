"""Whole releases of locations: inside boundaries, and over extents of any size."""

import json

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from pyproj import Transformer
from scipy.spatial import KDTree

from privgeo_tasks import checkpoints
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import runner
from tests.support import town

NO_COLUMNS = {"columns": None}
LAKE = shapely.Point(10.70, 59.91).buffer(0.008)
MAINLAND = shapely.Polygon([(10.62, 59.86), (10.84, 59.86), (10.80, 59.99), (10.64, 59.93)]) - LAKE
ISLET = shapely.box(10.880, 59.970, 10.8804, 59.9702)


def save(folder, shapes, name="land.gpkg", crs=4326, **columns):
    layer = geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=4326)
    layer = layer if crs == 4326 else layer.set_geometry(layer.segmentize(0.001)).to_crs(crs)
    layer.to_parquet(folder / name) if name.endswith("parquet") else layer.to_file(folder / name)
    return name


def released(folder, changes, table=None):
    job = town.release(town.write(folder, NO_COLUMNS | changes, table))
    return geopandas.read_parquet(job.release / "data.parquet").geometry


def clusters(centres, spread_degrees, rows=3000):
    rng = np.random.default_rng(0)
    lon, lat = (np.array(centres)[rng.integers(len(centres), size=rows)] + rng.normal(0, spread_degrees, (rows, 2))).T
    return pa.table({"lon": (lon + 180) % 360 - 180, "lat": np.where(abs(lat) > 90, np.sign(lat) * 180 - lat, lat)})


def on_the_globe_km(lon, lat):
    lon, lat = np.radians(lon), np.radians(lat)
    return 6371 * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


@pytest.mark.parametrize(
    ("name", "crs", "extent"),
    [("land.gpkg", 25832, None), ("land.geojson", 4326, town.CONTRACT["extent"]), ("land.parquet", 3857, None)],
)
def test_no_point_falls_in_the_sea_or_the_lake_and_an_islet_keeps_its_own(tmp_path, name, crs, extent):
    table = town.records().select(["lon", "lat"])
    table = pa.concat_tables([table, pa.table({"lon": [10.8802] * 200, "lat": [59.9701] * 200})])
    boundary = save(tmp_path, [MAINLAND, ISLET], name, crs)
    points = released(tmp_path, {"boundary": boundary} | ({} if extent else {"extent": None}), table)
    assert points.within(MAINLAND | ISLET).all()
    assert points.within(ISLET).sum() == pytest.approx(200, abs=25)
    assert len(points) == pytest.approx(
        shapely.contains_xy(MAINLAND | ISLET, table["lon"], table["lat"]).sum(), rel=0.03
    )


def test_a_boundary_far_larger_than_the_extent_is_cut_to_it(tmp_path):
    half_the_world = shapely.box(-180, -90, 10.79, 90)
    points = released(tmp_path, {"boundary": save(tmp_path, [half_the_world]), "accept.outside": True})
    assert points.within(shapely.box(10.6, 59.85, 10.79, 60.0)).all()


@pytest.mark.parametrize(
    ("extent", "centres"),
    [
        ([-25, 34, 45, 72], [(-9, 39), (25, 60), (12, 42)]),
        ([-180, -90, 180, 90], [(179.9, -17), (-74, 41), (20, 80), (166, -78)]),
        ([170, -25, -170, -10], [(180, -17), (178, -18), (-175, -21)]),
        ([100, -60, -60, 70], [(140, 36), (-179.9, 0), (-71, -33)]),
        ([-180, 80, 180, 90], [(0, 90), (180, 85)]),
        ([-180, -90, 180, -60], [(0, -90), (-60, -64)]),
        ([-30, 85, 30, 90], [(0, 89), (20, 86)]),
    ],
    ids=["continent", "world", "antimeridian", "pacific", "arctic", "antarctic", "wedge"],
)
def test_large_extents_keep_their_clusters(tmp_path, extent, centres):
    table = clusters(centres, 0.2, rows=3000 * len(centres))
    points = released(tmp_path, {"extent": extent}, table)
    west, south, east, north = extent
    assert (((points.x - west) % 360 <= ((east - west) % 360 or 360)) & points.y.between(south, north)).all()
    distances_km, nearest = KDTree(on_the_globe_km(*np.transpose(centres))).query(on_the_globe_km(points.x, points.y))
    assert np.bincount(nearest[distances_km < 150]) == pytest.approx(len(table) / len(centres), rel=0.12)


def test_a_world_extent_releases_only_what_a_local_source_crs_can_hold(tmp_path):
    table = town.records()
    x, y = Transformer.from_crs(4326, 32632, always_xy=True).transform(table["lon"], table["lat"])
    changes = {"extent": [-180, -90, 180, 90], "source.crs": "EPSG:32632"}
    job = town.release(town.write(tmp_path, NO_COLUMNS | changes, pa.table({"lon": x, "lat": y})))
    frame = checkpoints.FRAME.load(job)
    oslo_and_sumatra = Transformer.from_crs(4326, frame.working_crs, always_xy=True).transform([10.7, 99], [59.9, 0])
    assert Territory(frame).contains_m(*np.array(oslo_and_sumatra)).tolist() == [True, False]


@pytest.mark.parametrize(
    ("shapes", "crs", "centre", "extent"),
    [
        ([shapely.box(178, -19, 180, -16), shapely.box(-180, -19, -179, -16)], 4326, (180, -17), (178, -19, -179, -16)),
        ([shapely.box(178, -19, 181, -16)], 4326, (180, -17), (178, -19, -179, -16)),
        ([shapely.Point(0, 0).buffer(544_000)], 3031, (0, -90), (-180, -90, 180, -85)),
    ],
    ids=["split", "past 180", "pole"],
)
def test_the_extent_follows_a_boundary_over_the_antimeridian_or_a_pole(tmp_path, shapes, crs, centre, extent):
    geopandas.GeoSeries(shapes, crs=crs).to_file(tmp_path / "land.gpkg")
    changes = NO_COLUMNS | {"boundary": "land.gpkg", "extent": None}
    job = town.release(town.write(tmp_path, changes, clusters([centre], 0.2)))
    certificate = json.loads((job.release / "certificate.json").read_text())
    assert certificate["extent"] == pytest.approx(extent, abs=0.02)
    assert certificate["rows"] == pytest.approx(3000, rel=0.05)


def test_displace_refuses_an_extent_that_no_map_can_measure(tmp_path):
    changes = {"extent": [-25, 34, 45, 72], "geometry": {"method": "displace", "radius_m": 100}}
    with pytest.raises(InputError, match="too large for `displace`"):
        town.release(town.write(tmp_path, changes))


def test_areas_are_looked_up_by_name(tmp_path):
    west, east, overlap = shapely.box(10.6, 59.85, 10.7, 60), shapely.box(10.7, 59.85, 10.8, 60), ISLET.buffer(0.1)
    areas = {"ward": {"path": save(tmp_path, [west, overlap, east], crs=25832, code=[7, 9, 12]), "field": "code"}}
    job = town.job(town.write(tmp_path, {"areas": areas}))
    runner.run_stage(job, "ingest")
    frame = checkpoints.FRAME.load(job)
    places = frame.to_metres(
        np.array([10.65, 10.75, 10.79, 10.85, 10.89]), np.array([59.9, 59.9, 59.97, 59.97, 59.855])
    )
    assert frame.areas["ward"].values == ("12", "7", "9")
    np.testing.assert_array_equal(frame.areas["ward"].codes(*places), [1, 0, 0, 2, np.nan])


def test_a_changed_boundary_is_a_changed_release(tmp_path):
    released(tmp_path, {"boundary": save(tmp_path, [MAINLAND])})
    with pytest.raises(InputError, match="boundary"):
        released(tmp_path, {"boundary": save(tmp_path, [MAINLAND, ISLET])})


def two_layers(folder):
    for layer in ("coast", "wards"):
        geopandas.GeoSeries([MAINLAND], crs=4326).to_file(folder / "land.gpkg", layer=layer)
    return "land.gpkg"


def with_a_damaged_polygon(folder):
    table = pq.read_table(folder / save(folder, [MAINLAND, ISLET], "land.parquet"))
    damaged = pa.array([MAINLAND.wkb, ISLET.wkb[:40]])
    pq.write_table(table.set_column(0, table.field(0), damaged), folder / "land.parquet")
    return "land.parquet"


def without_crs(folder):
    save(folder, [MAINLAND], "land.shp")
    (folder / "land.prj").unlink()
    return "land.shp"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: "nowhere.gpkg", "boundary: there is no file"),
        (lambda folder: save(folder, [MAINLAND.boundary]), "boundary: land.gpkg holds no polygons"),
        (lambda folder: save(folder, [shapely.box(5e5, 6e6, 6e5, 7e6)]), "boundary: its coordinates do not fit"),
        (two_layers, "boundary: .*only one of the layers.*coast, wards"),
        (with_a_damaged_polygon, "boundary: .*damaged"),
        (without_crs, "boundary: .*which CRS"),
    ],
)
def test_a_bad_boundary_is_refused_at_no_cost(tmp_path, home, make, cause):
    with pytest.raises(InputError, match=cause):
        released(tmp_path, {"boundary": make(tmp_path), "extent": None})
    with Ledger(home.ledger_url) as ledger:
        assert ledger.account("town") is None


@pytest.mark.parametrize(
    ("field", "cause"), [("ward", "some polygons .* have no 'ward'"), ("word", "no column 'word'")]
)
def test_areas_need_names(tmp_path, field, cause):
    areas = {"ward": {"path": save(tmp_path, [MAINLAND, ISLET], ward=["a", None]), "field": field}}
    with pytest.raises(InputError, match=f"areas.ward: .*{cause}"):
        released(tmp_path, {"areas": areas})


@pytest.mark.parametrize(
    ("land", "centre"),
    [
        ([MAINLAND], (10.715, 59.91)),
        ([shapely.box(179.9, -17.1, 180, -16.9), shapely.box(-180, -17, -179.9, -16.9)], (180, -16.97)),
    ],
    ids=["lake", "antimeridian"],
)
def test_displaced_points_stay_inside_a_boundary(tmp_path, land, centre):
    changes = {"boundary": save(tmp_path, land), "extent": None, "geometry": {"method": "displace", "radius_m": 300}}
    points = released(tmp_path, changes, clusters([centre], 0.002, rows=500))
    assert len(points) == 500
    assert points.intersects(shapely.union_all(land)).all()  # 180° itself is on both polygons' edges


def test_counts_by_area_keep_points_on_their_own_side_of_a_border(tmp_path):
    """Strips narrower than a cell, with records in every other one."""
    strips = [shapely.box(10.6 + step / 100, 59.85, 10.61 + step / 100, 60) for step in range(30)]
    rng = np.random.default_rng(0)
    table = pa.table(
        {"lon": 10.6 + (2 * rng.integers(15, size=3000) + rng.random(3000)) / 100, "lat": rng.uniform(59.85, 60, 3000)}
    )
    areas = {"ward": {"path": save(tmp_path, strips, name_of=["full", "empty"] * 15), "field": "name_of"}}

    def share_in_empty_strips(folder, changes):
        points = released(folder, changes | {"dataset": folder.name[:5]}, table)
        return points.within(shapely.union_all(strips[1::2])).mean()

    assert (
        share_in_empty_strips(tmp_path, {"areas": areas}) < 0.05 < 0.35 < share_in_empty_strips(tmp_path / "plain", {})
    )
