"""The map: where it is, how many points it shows, and what it may fetch."""

import base64
import json
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
import shapely
from pyproj import CRS

from privgeo_tasks.columns.records import Records
from privgeo_tasks.contract import Column, parse_contract
from privgeo_tasks.contract.model import MAX_COLUMNS
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.release import preview
from privgeo_tasks.report import layers, maps
from privgeo_tasks.report.release_page import render_report
from tests.support import town
from tests.support.pages import picture, text_of

TILE = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"><rect width="256" height="256" fill="red"/></svg>'
)
# A tile has its size before its load event, which is what repaints the map.
NOTE_LOADS = """() => {
    tiles.set = (src, tile) => {
        tile.addEventListener("load", () => (tile.hasLoaded = true));
        return Map.prototype.set.call(tiles, src, tile);
    };
}"""
IN_VIEW = "(({left, right, bottom, top}) => [lonAt(left), latAt(bottom), lonAt(right), latAt(top)])(sightOf(first))"


def frame_of(changes=None):
    return Frame.build(parse_contract(town.declared(changes), town.Path()), CRS(4326))


def counted(page):
    return [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*\d|\d", text_of(page, ".in-view"))]


def points_in(page, job):
    points = shapely.from_wkb(pq.read_table(job.release / "data.parquet")["geometry"].to_pylist())
    return shapely.within(points, shapely.box(*page.evaluate(IN_VIEW))).sum()


def test_the_view_has_coordinates_a_count_and_a_locator(released, visit):
    page = visit(released.release / "report.html")
    assert page.is_hidden(".locator") and page.inner_text("#public-layers") == "Edge of the extent"
    page.click("#zoom-in", click_count=2)
    (points, error), (west, south, east, north) = counted(page), page.evaluate(IN_VIEW)
    real = town.records()
    inside = shapely.contains_xy(shapely.box(west, south, east, north), real["lon"], real["lat"]).sum()
    assert points == pytest.approx(points_in(page, released), rel=0.01)
    assert abs(points - inside) < 3 * error < points / 2
    lat, lon = map(float, re.fullmatch(r"Centre: (.*)°N, (.*)°E", text_of(page, ".position")).groups())
    assert (lon, lat) == pytest.approx(((west + east) / 2, (south + north) / 2), abs=2e-4)
    assert page.is_visible(".locator")


def test_a_sample_stands_for_all_the_points_and_adds_its_own_error(released, visit, monkeypatch, tmp_path):
    load = preview.load
    monkeypatch.setattr(preview, "load", lambda *arguments: load(*arguments).every(20))
    (tmp_path / "sampled.html").write_text(render_report(released, released.certificate()))
    whole, sampled = visit(released.release / "report.html"), visit(tmp_path / "sampled.html")
    for page in (whole, sampled):
        page.click("#zoom-in", click_count=2)
    points, error, dots = counted(sampled)
    assert points == pytest.approx(20 * dots, rel=0.01) and error > 1.5 * counted(whole)[1]
    assert abs(points - points_in(sampled, released)) < 3 * error


@pytest.mark.parametrize(
    ("address", "tile"),
    [
        (None, r"arcgisonline.com/.*/(?P<z>\d+)/(?P<y>\d+)/(?P<x>\d+)$"),
        ("http://localhost/", r"map.org/(?P<z>\d+)/(?P<x>\d+)/(?P<y>\d+)"),
    ],
)
def test_the_street_map_loads_only_on_request_and_is_of_the_place_in_view(released, browser, address, tile):
    report, asked = released.release / "report.html", []
    with browser.new_page() as page:
        page.route(
            re.compile("^https:"),
            lambda route: (asked.append(route.request.url), route.fulfill(body=TILE, content_type="image/svg+xml")),
        )
        page.route(re.compile("^http:"), lambda route: route.fulfill(path=report))
        page.goto(address or report.as_uri())
        page.click("#zoom-in")
        picture(page)
        page.evaluate(NOTE_LOADS)
        bare = page.locator(".sheet").screenshot()
        assert asked == []

        page.click("#streets")
        picture(page)
        page.wait_for_function("() => [...tiles.values()].every((tile) => tile.hasLoaded)")
        assert "OpenStreetMap contributors" in text_of(page, "#streets-note")
        assert page.locator(".sheet").screenshot() != bare
        west, south, east, north = page.evaluate(IN_VIEW)
        z, x, y = np.array([[int(re.search(tile, url)[key]) for key in "zxy"] for url in asked]).T
        columns = (np.array([west, east]) + 180) / 360 * 2 ** z[0]
        rows = (1 - np.log(np.tan(np.radians(45 + np.array([north, south]) / 2))) / np.pi) / 2 * 2 ** z[0]
        assert [x.min(), x.max(), y.min(), y.max()] == [*map(int, columns), *map(int, rows)]

        page.click("#streets")
        picture(page)
        assert page.locator(".sheet").screenshot() == bare
        page.route(re.compile("^https:"), lambda route: route.abort())
        page.click("#zoom-in")
        page.click("#streets")
        page.get_by_text("did not load").wait_for()


def test_a_map_over_the_antimeridian_is_in_one_piece():
    frame = frame_of({"extent": [179, -17, -179, -16]})
    records = Records(*frame.from_lonlat(np.array([179.5, -179.5]), np.array([-16.5, -16.5])), {})
    drawing = maps.draw(frame, [maps.MapLayer("islands", records, 2)], {}, layers.public_layers(frame))
    assert drawing["step"] * maps.GRID == pytest.approx(111_320, rel=0.01)


def test_the_largest_map_leaves_room_in_five_megabytes():
    rng, frame = np.random.default_rng(0), frame_of()
    for width in (16, MAX_COLUMNS):
        rows, columns = preview.row_limit(width), dict.fromkeys(map(str, range(width)), Column(type="boolean"))
        records = Records(*rng.random((2, rows)), dict.fromkeys(columns, np.ones(rows)))
        starts, steps = 1e4 * rng.random((rows, 1, 2)), rng.normal(size=(rows, maps.MAX_VERTICES // rows, 2))
        lines = shapely.linestrings(starts + 100 * steps.cumsum(axis=1))
        drawing = maps.draw(
            frame, [maps.MapLayer("lines", records, rows, layers.outlines_of(lines))], columns, {"": lines}
        )
        assert drawing["layers"][0]["kind"] == "lines" and drawing["public"][0]["isPart"]
        assert len(json.dumps(drawing)) < 4.5e6


@pytest.mark.parametrize(("step_m", "kind"), [(1, "lines"), (100, "dots")])
def test_too_many_vertices_are_thinned_only_as_far_as_cannot_be_seen(step_m, kind, monkeypatch):
    monkeypatch.setattr(maps, "MAX_VERTICES", 1000)
    rng = np.random.default_rng(0)
    walks = 1e4 * rng.random((20, 1, 2)) + step_m * rng.normal(size=(20, 100, 2)).cumsum(axis=1)
    layer = maps.MapLayer("walks", Records(*walks[:, 0].T, {}), 20, layers.outlines_of(shapely.linestrings(walks)))
    (drawn,) = maps.draw(frame_of(), [layer], {}, {})["layers"]
    assert (drawn["kind"], drawn["isCoarse"]) == (kind, kind == "lines")
    assert len(base64.b64decode(drawn["xy"])) <= 4 * 1000
