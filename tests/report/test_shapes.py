"""Lines and polygons on each page."""

import geopandas
import numpy as np
import pytest
import shapely
from pyproj import CRS

from privgeo_tasks.common import files
from privgeo_tasks.forecast.outlook import forecast
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.pipeline import comparison
from privgeo_tasks.report import layers
from tests.support import town
from tests.support.pages import ink

SIDE = 30


def release(folder, shapes, **geometry):
    layer = {"kind": np.resize(["NO", "NA", "007"], len(shapes)), "geometry": shapes}
    geopandas.GeoDataFrame(layer, crs=32632).to_parquet(folder / "layer.parquet")
    changes = {"source": {"path": "layer.parquet"}, "geometry": geometry, "columns.price": None, "columns.size": None}
    return town.release(town.write(folder, changes))


@pytest.fixture
def plots():
    x, y = np.indices((SIDE, SIDE)).reshape(2, -1) * 200 + [[595_000], [6_640_000]]
    return shapely.box(x, y, x + 200, y + 200)


def test_displaced_polygons_are_filled_and_their_topology_is_told(tmp_path, plots, visit):
    job = release(tmp_path, plots, method="displace", radius_m=0.5, topology="coverage")
    page, facts = visit(job.release / "report.html"), files.read_json(job.release / "certificate.json")["geometry"]

    assert ink(page) == pytest.approx(0.92**2 / 1.5, abs=0.03)
    told = dict(zip(*(page.locator(f"section .facts {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert told["Pairs of neighbours"] == f"{2 * SIDE * (SIDE - 1) + 2 * (SIDE - 1) ** 2:,}"  # by a side or a corner
    assert told["Of those, still neighbours"] == "100%"
    assert "Hiding that a feature exists" in page.inner_text("main")

    side_by_side = visit(comparison.write_comparison(job))
    assert ink(side_by_side, 0) == pytest.approx(ink(side_by_side, 1), abs=0.02)
    noise_m, nearest_m, _ = (float(text[:-2]) for text in side_by_side.locator("#movement dd").all_inner_texts())
    assert nearest_m == pytest.approx(noise_m, rel=0.15)
    foreseen = forecast(job.contract, len(plots), Frame.build(job.contract, CRS(4326)), None)
    assert foreseen.displacements_m[4] == pytest.approx(facts["typical_displacement_m"])


def test_lines_are_stroked(tmp_path, plots, visit):
    page = visit(release(tmp_path, shapely.boundary(plots), method="public").release / "report.html")
    assert 0.02 < ink(page) < 0.25
    assert "The geometry is real and public" in page.inner_text(".verdict")


def test_a_layer_too_large_to_draw_becomes_dots(tmp_path, plots, monkeypatch):
    monkeypatch.setattr(layers, "MAX_GEOMETRY_BYTES", 1000)
    text = (release(tmp_path, plots, method="public").release / "report.html").read_text()
    assert '"kind": "dots"' in text
