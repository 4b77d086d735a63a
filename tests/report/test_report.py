import base64
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common import files
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.model import MAX_COLUMNS
from privgeo_tasks.release import preview
from privgeo_tasks.report import layers, maps
from tests.support import town
from tests.support.pages import ink, overflows, picture

MARKUP_NAME = '<img src=x onerror="alert(1)">{{ 7 * 7 }}'
MARKUP_VALUES = ["</script><script>alert(2)</script>", "<!-- &amp; 'ü' 東京", "W" * 300]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("report"), town.records()
    table = table.append_column(MARKUP_NAME, pa.array(np.resize(MARKUP_VALUES, len(table))))
    columns = town.CONTRACT["columns"] | {MARKUP_NAME: {"type": "category", "values": MARKUP_VALUES}}
    return town.release(town.write(folder, {"columns": columns}, table), town.new_home(folder / "home"))


@pytest.fixture
def report(job):
    return job.release / "report.html"


def test_verdict_and_guarantee_come_first_and_agree_with_the_certificate(job, report, visit):
    page, certificate = visit(report), files.read_json(job.release / "certificate.json")
    assert page.inner_text(".verdict").startswith("Passed every check. These points are synthetic.")
    assert "more than 74 times in 100" in page.inner_text(".lead")
    assert page.locator(".lead").bounding_box()["y"] < 800
    assert f"{certificate['rows']:,}" in page.inner_text(".figures")
    assert page.locator(".scores .track").count() == sum(score["band"] is not None for score in certificate["scores"])
    shares = [float(text.rstrip("%")) for text in page.locator(".spending .number").all_inner_texts()]
    assert (len(shares), sum(shares)) == (len(certificate["charges"]), pytest.approx(100, abs=1.5))


def test_charts_show_the_released_shares(job, report, visit):
    released = pq.read_table(job.release / "data.parquet")["kind"].to_pylist()
    chart = visit(report).locator("figure", has_text="007")
    expected = [f"{released.count(kind) / len(released):.0%}" for kind in ("NO", "NA", "007")]
    assert chart.locator(".number").all_inner_texts() == expected


def test_each_column_stands_beside_its_noisy_measurement(job, report, visit):
    page, measured = visit(report), files.read_json(job.work / "synthesize" / "histograms.json")
    kind = page.locator("figure", has_text="007")
    track = kind.locator(".track").first.bounding_box()
    marks = np.array(
        [mark.bounding_box()["x"] + mark.bounding_box()["width"] / 2 for mark in kind.locator(".mark").all()]
    )
    lengths, counts = marks - track["x"], np.array(measured["kind"]["noisy_counts"])
    assert lengths / lengths.sum() == pytest.approx(counts / counts.sum(), abs=0.005)
    assert all(figure.locator(".mark").count() > 2 for figure in page.locator("figure").all())


def test_what_was_not_learnt_is_said_at_the_top(tmp_path):
    changes = {"columns.owner": {"type": "category"}, "independent": ["kind"], "gate.max_ks": 0.3}
    changes["accept.lost"] = ["owner"]
    text = (town.release(town.write(tmp_path, changes)).release / "report.html").read_text()
    assert "Nothing was learnt about owner." in text[: text.index("</header>")]
    assert "Treat its figures as rough" in text[: text.index("</header>")]
    assert "the links were cut: kind." in text
    assert "The links that were measured: price with size." in text


def test_names_and_values_stay_text(report, visit):
    page = visit(report)
    page.select_option("#colour-by", label=MARKUP_NAME)
    assert page.locator("#legend li").all_inner_texts() == [*MARKUP_VALUES[:2], "W" * 79 + "…"]
    assert MARKUP_NAME in page.locator("figure h3").all_inner_texts()
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


@pytest.mark.slow
def test_the_map_zooms_pans_and_takes_colours(report, visit):
    page = visit(report)
    whole, scale = picture(page), page.inner_text(".scale")
    assert 0.01 < ink(page) < 0.5

    page.click("#zoom-in", click_count=2)
    zoomed = picture(page)
    assert page.inner_text(".scale") != scale
    page.drag_and_drop("canvas", "canvas", source_position={"x": 90, "y": 90}, target_position={"x": 200, "y": 150})
    assert len({whole, zoomed, picture(page)}) == 3
    page.click("#zoom-reset")
    assert picture(page) == whole
    for key in "++":
        page.press("canvas", key)
    assert picture(page) == zoomed
    page.click("#zoom-reset")

    page.select_option("#colour-by", label="kind")
    assert picture(page) != whole
    assert page.locator("#legend li").all_inner_texts() == ["NO", "NA", "007"]


def test_the_scale_bar_is_true_and_north_is_up(job, report, visit):
    released = pq.read_table(job.release / "data.parquet")
    latitudes = shapely.get_y(shapely.from_wkb(released["geometry"].to_pylist()))
    southern, northern = (np.median(latitudes[released["kind"].to_numpy() == kind]) for kind in ("NO", "NA"))
    page = visit(report)
    page.select_option("#colour-by", label="kind")
    picture(page)
    rows_px = page.evaluate(
        """(colours) => {
            const canvas = document.querySelector("canvas"), rows = colours.map(() => []);
            const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
            for (let at = 0; at < pixels.length; at += 4)
                rows[colours.findIndex((red) => Math.abs(pixels[at] - red) < 3)]?.push(at / 4 / canvas.width);
            return rows.map((found) => (found[found.length >> 1] * canvas.clientHeight) / canvas.height);
        }""",
        [int(colour[1:3], 16) for colour in maps.DISTINCT[:2]],
    )
    km_per_px = float(page.inner_text(".scale").removesuffix(" km")) / page.locator(".scale").bounding_box()["width"]
    assert (rows_px[0] - rows_px[1]) * km_per_px == pytest.approx(111.4 * (northern - southern), abs=0.6)


def test_two_fingers_zoom_the_map(report, visit):
    page = visit(report, width=390, has_touch=True)
    page.locator("canvas").scroll_into_view_if_needed()
    whole, box, screen = picture(page), page.locator("canvas").bounding_box(), page.context.new_cdp_session(page)
    for kind, reach in [("touchStart", 20), ("touchMove", 60), ("touchMove", 120), ("touchEnd", 0)]:
        fingers = [{"x": 195 + side * reach, "y": box["y"] + 200} for side in (-1, 1) if reach]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert picture(page) != whole
    assert page.inner_text(".scale") in ("500 m", "200 m")


def test_it_fits_a_phone_and_prints(report, visit):
    page = visit(report, width=320)
    page.select_option("#colour-by", label=MARKUP_NAME)
    assert ink(page) > 0.01
    assert not overflows(page)
    page.emulate_media(media="print")
    assert not page.is_visible("#zoom-in")
    assert 2 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 4


def test_it_reads_without_javascript(report, visit):
    page = visit(report, java_script_enabled=False)
    assert page.locator("figure").count() == 4
    assert "The map needs JavaScript" in page.inner_text("main")


def test_a_lost_release_is_rebuilt_to_the_byte(job, report):
    before = report.read_bytes()
    files.remove_folder(job.release)
    town.runner.run(job)
    assert report.read_bytes() == before


def test_the_largest_map_leaves_room_in_five_megabytes():
    rng = np.random.default_rng(0)
    for width in (16, MAX_COLUMNS):
        rows, columns = preview.row_limit(width), dict.fromkeys(map(str, range(width)), Column(type="boolean"))
        records = Records(*rng.random((2, rows)), dict.fromkeys(columns, np.ones(rows)))
        starts, steps = 1e4 * rng.random((rows, 1, 2)), rng.normal(size=(rows, maps.MAX_VERTICES // rows, 2))
        lines = layers.outlines_of(shapely.linestrings(starts + 100 * steps.cumsum(axis=1)))
        drawing = maps.draw([maps.MapLayer("lines", records, lines)], columns)
        assert drawing["layers"][0]["kind"] == "lines"
        assert len(json.dumps(drawing)) < 3.5e6


@pytest.mark.parametrize(("step_m", "kind"), [(1, "lines"), (100, "dots")])
def test_too_many_vertices_are_thinned_only_as_far_as_cannot_be_seen(step_m, kind, monkeypatch):
    monkeypatch.setattr(maps, "MAX_VERTICES", 1000)
    rng = np.random.default_rng(0)
    walks = 1e4 * rng.random((20, 1, 2)) + step_m * rng.normal(size=(20, 100, 2)).cumsum(axis=1)
    layer = maps.MapLayer("walks", Records(*walks[:, 0].T, {}), layers.outlines_of(shapely.linestrings(walks)))
    (drawn,) = maps.draw([layer], {})["layers"]
    assert (drawn["kind"], drawn["isCoarse"]) == (kind, kind == "lines")
    assert len(base64.b64decode(drawn["xy"])) <= 4 * 1000
