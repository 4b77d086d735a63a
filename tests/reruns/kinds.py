"""A small contract of every kind, with its source and layers, and the request that releases it."""

import numpy as np
import pyarrow as pa

from privgeo_tasks.contract import Window
from tests.support import layers, streets, town, tracts, trips

ROWS = 1500
LOOSE = {"privacy.epsilon": 4, "accept.likely_block": True}
PRICE = {"price": {"type": "integer", "bounds": [0, 1000]}}
MARCH = Window.parse("2024-03-01", "2024-04-01", "Europe/Oslo")


def points(folder):
    """With domains to be found, nulls, a cap for each person, and areas that are looked up and tabled."""
    tracts.layer(3).to_parquet(folder / "tracts.parquet")
    changes = {
        "privacy.unit": {"column": "owner", "max_records": 2},
        "columns.size": {"type": "number", "nullable": True},
        "areas.tract": {"path": "tracts.parquet", "field": "GEOID", "population": "people"},
        "boundary": "tracts.parquet",
        "accept.outside": True,
        "tables": [["tract", "kind"]],
    }
    return town.write(folder, LOOSE | changes, town.records(8 * ROWS)), None


def windowed(folder):
    """With the time column released, and with rules, steps and special values."""
    table = town.records(ROWS)
    seconds = np.random.default_rng(0).integers(30 * 86_400, size=ROWS)
    table = table.set_column(5, "day", pa.array(np.datetime64("2024-03-01T00:00:00") + seconds))
    changes = {
        "time": {"column": "day", "timezone": "Europe/Oslo"},
        "columns.day": {"type": "datetime"},
        "columns.size": {"type": "number", "bounds": [10, 300], "step": 0.5, "special": [-1]},
        "rules": ["price >= size"],
    }
    return town.write(folder, LOOSE | changes, table), MARCH


def hidden_time(folder):
    changes = {"time": {"column": "day", "timezone": "Europe/Oslo"}, "columns": PRICE}
    return town.write(folder, LOOSE | changes, town.records(8 * ROWS)), MARCH


def coded(folder):
    return tracts.write(folder, LOOSE | {"tables": [["tract", "sex"]]}), None


def on_streets(folder):
    streets.write_layer(folder / "layer.parquet", streets.streets_m())
    changes = LOOSE | {"place_on": {"path": "layer.parquet"}, "columns": None}
    return town.write(folder, changes, streets.records(streets.on_streets_m(ROWS, at_junctions=0.5))), None


def two_ends(folder):
    return town.write(folder, LOOSE | trips.CHANGES, trips.records(ROWS)), None


def parcels(folder):
    return _features(folder, layers.parcels(150), sigma_m=1, topology="coverage"), None


def network(folder):
    return _features(folder, layers.streets(60), topology="network"), None


def _features(folder, shapes, **method):
    prices = {"price": np.random.default_rng(0).integers(1000, size=len(shapes))}
    return layers.Layer(shapes).write(folder, LOOSE | {"columns": PRICE}, columns=prices, **method)


KINDS = [points, windowed, hidden_time, coded, on_streets, two_ends, parcels, network]
