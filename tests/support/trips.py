"""Generated trips about the town, and the changes to its contract that release them."""

import numpy as np
import pyarrow as pa

from tests.support import town

POINT = {"type": "point", "x": "to_lon", "y": "to_lat"}
CHANGES = {"columns": {"fare": {"type": "number", "bounds": [0, 100]}, "to": POINT}}
METRES_PER_DEGREE = np.array([[55_900], [111_400]])


def records(rows=6000, round_share=0.1, reach_m=1500):
    """The town's records as origins. Trips head east by about `reach_m`, or are round. The fare follows the length."""
    rng, table = np.random.default_rng(1), town.records(rows)
    origins = np.array([table["lon"], table["lat"]])
    steps_m = rng.normal([[reach_m], [0]], reach_m / 2, (2, rows)) * (rng.random(rows) > round_share)
    to_lon, to_lat = origins + steps_m / METRES_PER_DEGREE
    added = {"to_lon": to_lon, "to_lat": to_lat, "fare": 3 + 15 * np.hypot(*steps_m) / reach_m + rng.random(rows)}
    return pa.table({name: table[name] for name in ("lon", "lat", "day", "owner")} | added)


def steps_m(data):
    """How far east and how far north each trip of a release goes."""
    return np.array([data["to"].x - data.geometry.x, data["to"].y - data.geometry.y]) * METRES_PER_DEGREE
