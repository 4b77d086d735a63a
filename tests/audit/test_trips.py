import geopandas
import numpy as np
import pyarrow as pa
import pytest

from tests.audit.auditor import Run
from tests.audit.scenarios import EAST, GENEROUS, NORTH, PEOPLE, SOUTH, WEST
from tests.support import town, trips

CROWD, ALONE = (10.7, 59.91), (10.62, 59.99)
STATIONS = [CROWD, ALONE, (10.72, 59.91), (10.78, 59.95), (10.82, 59.89)]
AWKWARD = {
    "ends where it starts": (ALONE, ALONE),
    "crosses the whole extent": ((WEST, SOUTH), (EAST, NORTH)),
    "ends midway between two stations": (CROWD, (10.71, 59.91)),
    "ends outside": (CROWD, (11.5, 59.91)),
    "has no end": (CROWD, (None, None)),
}
ON_STATIONS = {"place_on": {"path": "stations.gpkg"}, "accept.off_layer": True}


@pytest.mark.slow
@pytest.mark.parametrize(("changes", "rows"), [({}, 1), (PEOPLE | ON_STATIONS, 5)], ids=["trips", "people at stations"])
def test_an_awkward_trip_changes_nothing_but_the_noisy_answers(tmp_path, long, changes, rows):
    geopandas.GeoSeries.from_xy(*np.transpose(STATIONS), crs=4326).to_file(tmp_path / "stations.gpkg")
    changes, table = GENEROUS | trips.CHANGES | changes, trips.records(2000)
    original = Run(town.write(tmp_path, changes, table))
    assert original.outcome == "promoted"
    assert {"destination tree", "destination cells", "trip lengths", "trip flows"} <= original.asked.keys()
    for origin, destination in list(AWKWARD.values())[: None if long else 3]:
        trip = dict(zip(("lon", "lat", "to_lon", "to_lat"), origin + destination, strict=True))
        added = pa.Table.from_pylist([trip | {"fare": 100, "owner": -1}] * rows, table.schema)
        Run(town.write(tmp_path, changes, pa.concat_tables([added, table[::-1]])), original)
