"""Each page in Chromium and in Firefox: on a narrow screen, by keyboard and on paper."""

import re
import subprocess

import pytest

from privgeo_tasks.pipeline import comparison
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.report.briefing import Briefing
from tests.support.firefox import firefox
from tests.support.pages import ink, overflows, picture, text_of
from tests.support.programs import program

pytestmark = pytest.mark.slow

FOCUSED = "(({id, className, tagName}) => id || className || tagName)(document.activeElement)"


@pytest.fixture(scope="module")
def pages(released, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    (folder / "report.html").write_bytes((released.release / "report.html").read_bytes())
    comparison.write_comparison(released, folder / "comparison.html")
    briefing = Briefing.of(released.contract, 6000, WrittenRelease.of(released).frame, None)
    (folder / "plan.html").write_text(briefing.as_page(), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def gecko(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("profile")) as launched:
        yield launched


@pytest.fixture(params=["chromium", "firefox"])
def read(request, pages):
    """Opens a page by its name, and returns it with a way to press a key."""

    def open_page(name, width=1100):
        if request.param == "firefox":
            page = request.getfixturevalue("gecko").open(pages / f"{name}.html", width)
            return page, page.press
        page = request.getfixturevalue("visit")(pages / f"{name}.html", width)
        return page, page.keyboard.press

    return open_page


def tab_to(page, press, wanted):
    for _ in range(12):
        press("Tab")
        if page.evaluate(FOCUSED) == wanted:
            return
    pytest.fail(f"Tab does not reach {wanted}.")


@pytest.mark.parametrize("name", ["report", "comparison", "plan"])
def test_it_fits_320_pixels(read, name):
    page, _ = read(name, 320)
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert page.evaluate("innerWidth") == 320 and not overflows(page)
    if name != "plan":
        assert ink(page) > 0.01
        assert page.evaluate("document.querySelector('select').offsetWidth") > 180


def test_the_report_works_by_keyboard(read):
    page, press = read("report")
    seen = [picture(page)]
    for control, key in [("colour-by", "ArrowDown"), ("zoom-in", "Enter"), ("features", "ArrowRight")]:
        tab_to(page, press, control)
        press(key)
        seen.append(picture(page))
    assert len(set(seen)) == 4 and "points in view" in text_of(page, ".in-view")
    assert "%" not in text_of(page, ".histogram details")
    tab_to(page, press, "SUMMARY")
    press("Enter")
    assert text_of(page, ".histogram details").count("%") > 10


def test_the_comparison_goes_to_a_place_by_keyboard_and_keeps_its_mark_in_view(read):
    page, press = read("comparison")
    tab_to(page, press, "BUTTON")
    press("Enter")
    lat, lon = map(float, text_of(page, "#places tbody th").split(" ", 1)[1].split(","))
    centre = re.findall(r"[\d.]+", text_of(page, ".position"))
    assert list(map(float, centre)) == pytest.approx([lat, lon], abs=2e-4)
    page.evaluate("scrollTo(0, 1e6)")
    assert page.evaluate("scrollY > 1000 && document.querySelector('.stamp').getBoundingClientRect().top === 0")


@pytest.mark.parametrize(
    ("name", "words"), [("report", "points in view"), ("comparison", "Where they differ most"), ("plan", "Signature")]
)
def test_it_prints(read, name, words):
    page, _ = read(name)
    text_of(page, "main")
    command = [program("pdftotext", apt="poppler-utils", conda="poppler"), "-", "-"]
    *sheets, _ = subprocess.run(command, input=page.pdf(), capture_output=True, check=True).stdout.decode().split("\f")
    assert 2 <= len(sheets) <= 5 and all(len(sheet) > 100 for sheet in sheets)
    assert words in "".join(sheets) and "Reset" not in "".join(sheets)
    assert {"CONFIDENTIAL: shows real records" in sheet for sheet in sheets} == {name == "comparison"}
