"""A million records on streets and on addresses, beside plain points, and with ten times the public layer."""

import json

import geopandas
import numpy as np
import shapely

from benchmarks import harness, inputs

ROWS = 1_000_000
FEATURES = 100_000


def streets(lonlat):
    """Two streets, of about 50 m, from each place: one east, and one north."""
    starts = lonlat[: len(lonlat) // 2]
    return shapely.linestrings(np.concatenate([np.stack([starts, starts + step], axis=1) for step in np.eye(2) / 2000]))


def on_layer(contract, shapes):
    """Write a layer, and a copy of the contract that places its points on it."""
    placed = contract.with_name("placed.yaml")
    geopandas.GeoDataFrame(geometry=shapes, crs=4326).to_parquet(contract.with_name("layer.parquet"))
    keys = {"place_on": {"path": "layer.parquet"}, "accept": {"off_layer": True}}
    placed.write_text(json.dumps(json.loads(contract.read_text()) | keys))
    return placed


def run(scratch):
    contract = inputs.points(scratch, ROWS)
    plain = harness.release(contract)
    # The layers follow the generated towns, as a real one follows real towns.
    lonlat = shapely.get_coordinates(geopandas.read_parquet(contract.with_suffix(".parquet")).geometry)
    for name, make in (("addresses", shapely.points), ("streets", streets)):
        small, large = (
            harness.release(on_layer(contract, make(lonlat[:count]))) for count in (FEATURES, 10 * FEATURES)
        )
        harness.show(f"{ROWS:,} points on {FEATURES:,} {name}", small, "plain points", plain, 2)
        harness.show(f"on {10 * FEATURES:,} {name}", large, f"on {FEATURES:,}", small, 10)
