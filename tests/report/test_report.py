import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from privgeo_tasks import checkpoints
from privgeo_tasks.common import files
from privgeo_tasks.pipeline import comparison
from privgeo_tasks.report import accuracy, colours
from privgeo_tasks.report.release_page import render_report
from tests.support import town, trips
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
    page.drag_and_drop(
        ".features", ".features", source_position={"x": 90, "y": 90}, target_position={"x": 200, "y": 150}
    )
    assert len({whole, zoomed, picture(page)}) == 3
    page.click("#zoom-reset")
    assert picture(page) == whole
    for key in "++":
        page.press(".features", key)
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
            const canvas = document.querySelector(".features"), rows = colours.map(() => []);
            const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
            for (let at = 0; at < pixels.length; at += 4)
                rows[colours.findIndex((red) => Math.abs(pixels[at] - red) < 3)]?.push(at / 4 / canvas.width);
            return rows.map((found) => (found[found.length >> 1] * canvas.clientHeight) / canvas.height);
        }""",
        [int(colour[1:3], 16) for colour in colours.DISTINCT[:2]],
    )
    km_per_px = float(page.inner_text(".scale").removesuffix(" km")) / page.locator(".scale").bounding_box()["width"]
    assert (rows_px[0] - rows_px[1]) * km_per_px == pytest.approx(111.4 * (northern - southern), abs=0.6)


def test_two_fingers_zoom_the_map(report, visit):
    page = visit(report, width=390, has_touch=True)
    page.locator(".features").scroll_into_view_if_needed()
    whole, box, screen = picture(page), page.locator(".features").bounding_box(), page.context.new_cdp_session(page)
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
    assert 2 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 5


def test_it_reads_without_javascript(report, visit):
    page = visit(report, java_script_enabled=False)
    assert page.locator("figure").count() == 4
    assert "The map needs JavaScript" in page.inner_text("main")


def test_a_lost_release_is_rebuilt_to_the_byte(job, report):
    before = report.read_bytes()
    files.remove_folder(job.release)
    town.runner.run(job)
    assert report.read_bytes() == before


def test_no_term_of_the_trade_is_left_unexplained(report, visit):
    text = visit(report).inner_text("main")
    assert not re.findall(r"\b(contract|CRS|KS|gate|ledger|Wasserstein|total variation)\b", text, re.IGNORECASE)
    for words in ("ε (epsilon)", "does not cover", "clamped to between 0 and 300", "WGS 84 (EPSG:4326)"):
        assert words in text


def test_each_error_is_a_range_that_holds_the_exact_one(job, report, visit):
    page, exact = visit(report), comparison.compare(job)["distances"]
    told = dict(zip(*(page.locator(f".scores {part}").all_inner_texts() for part in ("bdi", ".number")), strict=True))
    assert all(re.fullmatch(r"(up|[\d.]+%) to (?!0\.0%)[\d.]+%", reading) for reading in told.values())
    ends = {name: [0, *map(float, re.findall(r"[\d.]+", told[name]))][-2:] for name in exact}
    assert sum(not low <= 100 * exact[name] <= high for name, (low, high) in ends.items()) <= 1


def test_a_column_is_called_the_worst_only_if_that_can_be_told():
    price, size, kind = (
        accuracy.ErrorRange(*each, 0.2) for each in [("a", 0, 0.03), ("b", 0.02, 0.06), ("c", 0.07, 0.1)]
    )
    assert "cannot tell" in accuracy.ranking([price, size])
    assert accuracy.ranking([price, kind, size]) == "The furthest off is c."


@pytest.mark.parametrize(("epsilon", "tone", "strength"), [(2, "caution", "moderate"), (10, "warning", "weak")])
def test_a_large_epsilon_gets_no_green_banner(job, epsilon, tone, strength):
    text = render_report(
        job.amended("privacy", epsilon=epsilon, budget={"epsilon": 10, "delta": 1e-5}), job.certificate()
    )
    assert re.findall(r'class="verdict(.*?)"', text) == [" neutral", f" {tone}"]
    assert f"the protection is {strength}" in text


def test_a_rehearsal_claims_nothing(job):
    text = render_report(job, job.certificate(), is_rehearsal=True)
    assert "REHEARSAL: no privacy guarantee" in text
    assert "Passed every check" not in text and "safe to publish" not in text


def test_links_are_named_whether_measured_or_not(job, monkeypatch):
    links = {
        "linked_pairs": [("price", "size")],
        "linked_to_place": ["price"],
        "unmeasured_pairs": [("kind", "size", 0.2)],
    }
    model = replace(checkpoints.MODEL.load(job), **links)
    monkeypatch.setattr(checkpoints, "MODEL", SimpleNamespace(load=lambda job: model))
    text = render_report(job, job.certificate())
    assert "price</bdi></dt><dd>with place, size<" in text and "kind</bdi></dt><dd>Measured alone<" in text
    assert "Do not study them here: kind with size." in text


def test_trips_have_their_flows_on_both_pages(tmp_path):
    job = town.release(town.write(tmp_path, trips.CHANGES, trips.records()))
    report = (job.release / "report.html").read_text()
    assert report.count("busiest flows between") == 1 and "Trip length" in report
    assert comparison.write_comparison(job).read_text().count("busiest flows between") == 2
