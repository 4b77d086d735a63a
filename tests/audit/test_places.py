import geopandas
import pytest
import shapely

from tests.audit.auditor import Run
from tests.audit.scenarios import EXTREME, GENEROUS, ONLY_NULLS, PEOPLE, Neighbour, Points
from tests.support import town


@pytest.mark.slow
def test_with_a_boundary_and_areas_a_neighbour_changes_nothing_but_the_noisy_answers(tmp_path):
    wards = [shapely.box(10.6, 59.85, 10.75, 60), shapely.box(10.75, 59.85, 10.88, 60)]
    geopandas.GeoDataFrame({"name": ["west", "east"]}, geometry=wards, crs=4326).to_file(tmp_path / "wards.gpkg")
    ward = {"path": "wards.gpkg", "field": "name"}
    places = {"columns": None, "boundary": "wards.gpkg", "areas": {"ward": ward, "precinct": ward}}
    scenario = Points(GENEROUS | PEOPLE | places)
    original = Run(town.write(tmp_path, scenario.changes, scenario.original()))
    assert original.outcome == "promoted"
    on_the_border, at_sea, alone = ONLY_NULLS, EXTREME, Neighbour(ONLY_NULLS.values, rows=100)
    for neighbour in (on_the_border, at_sea, alone):
        Run(town.write(tmp_path, scenario.changes, scenario.neighbour(neighbour)), original)
