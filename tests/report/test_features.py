"""What the pages show of codes, tables, a public layer and rules."""

import geopandas
import numpy as np
import shapely

from privgeo_tasks import api, checkpoints
from privgeo_tasks.pipeline import comparison
from privgeo_tasks.report import choropleth
from privgeo_tasks.report.briefing import Briefing
from tests.support import town, tracts
from tests.support.pages import ink, text_of


def plan_of(job):
    frame = checkpoints.FRAME.load(job)
    return Briefing.of(frame.sized(job.contract), 6000, frame, None).as_page()


def test_codes_make_a_choropleth_and_tables_are_listed(tmp_path, visit):
    layer = tracts.layer()
    cases = tracts.cases(layer)
    job = town.release(tracts.write(tmp_path, {"tables": [["tract", "sex"]]}, layer, cases))
    page, release = visit(job.release / "report.html"), api.Release(job.release)
    counts, (table,) = release.data["tract"].value_counts(), release.certificate["tables"]
    assert ink(page) > 0.1 and page.locator("#legend li").count() > 3
    assert text_of(page, ".in-view").startswith(f"{counts.sum():,} rows in the {len(layer)} areas")
    row = release.data[release.data["tract"] == counts.index[0]].iloc[0]
    at = f"({{x: sightOf(first).px(xAt({row.geometry.x})), y: sightOf(first).py(yAt({row.geometry.y}))}})"
    page.locator(".features").hover(position=page.evaluate(at))
    assert text_of(page, ".position").endswith(f" · {row['tract']}: {counts.max():,} rows")
    assert (job.release / page.get_attribute("#tables a", "href")).is_file()
    assert f"±{table['margin']}" in page.inner_text("#tables") and f"±{table['margin']} at least" in plan_of(job)

    furthest = comparison.compare(job)["drawing"]["places"][0]
    gaps = cases["tract"].value_counts().sub(counts, fill_value=0).abs()
    assert abs(furthest["real"] - furthest["released"]) == gaps[furthest["name"]] == gaps.max()


def test_an_area_is_coloured_by_its_median_or_commonest_value():
    codes, values = np.array([2, 0, 0, 0, 0, 0, 2]), np.array([np.nan, 1, 1, 5, 7, 9, 4])
    np.testing.assert_equal(choropleth._typical(codes, values, 3, is_ordered=True), [5, np.nan, 4])
    np.testing.assert_equal(choropleth._typical(codes, values, 3, is_ordered=False), [1, np.nan, 4])


def test_public_layers_rules_and_steps_are_shown(tmp_path, visit):
    streets = [shapely.LineString([(10.61, lat), (10.89, lat)]) for lat in np.linspace(59.86, 59.99, 60)]
    geopandas.GeoSeries(streets, crs=4326).to_file(tmp_path / "streets.gpkg")
    halves = {"name": ["west", "east"], "geometry": shapely.box([10.6, 10.75], 59.85, [10.75, 10.9], 60)}
    geopandas.GeoDataFrame(halves, crs=4326).to_file(tmp_path / "halves.gpkg")
    changes = {"place_on.path": "streets.gpkg", "areas.half": {"path": "halves.gpkg", "field": "name"}}
    job = town.release(town.write(tmp_path, changes | {"columns.size.step": 0.5, "rules": ["price >= size"]}))
    page = visit(job.release / "report.html")
    legend = page.locator("#public-layers li").all_inner_texts()
    assert legend == ["Edge of the extent", "Areas: half", "The public layer that points lie on"]
    for words in ("price &gt;= size", "in steps of 0.5"):
        assert words in page.content() and words in plan_of(job)
