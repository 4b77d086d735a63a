"""A generated grid of tracts, cases that have only a tract's code, and a contract for them."""

import json

import geopandas
import numpy as np
import pandas as pd
import shapely

from tests.support import town

CODED = {
    "source": {"path": "town.parquet", "area": "tract"},
    "extent": None,
    "areas": {"tract": {"path": "tracts.parquet", "field": "GEOID"}},
    "columns": {"sex": {"type": "category", "values": ["f", "m"]}, "age": {"type": "integer", "bounds": [0, 9]}},
}


def layer(side=6):
    """Tracts over the town, each shaped as a C so that its centroid lies outside it. The first has no people."""
    west, south, east, north = town.CONTRACT["extent"]
    column, row = np.indices((side, side)).reshape(2, -1)
    width, height = (east - west) / side, (north - south) / side

    def boxes(left, bottom, right, top):
        x, y = west + column * width, south + row * height
        return shapely.box(x + left * width, y + bottom * height, x + right * width, y + top * height)

    shapes = shapely.difference(boxes(0, 0, 1, 1), boxes(0.1, 0.1, 1.1, 0.9))
    fields = {"GEOID": [f"{index + 1000:06}" for index in range(side**2)], "people": 500 * np.arange(side**2)}
    return geopandas.GeoDataFrame(fields, geometry=shapes, crs=4326)


def cases(tracts, rows=4000, seed=0):
    """None lies in the first three tracts. Women are the most in the western half."""
    rng = np.random.default_rng(seed)
    weights = rng.gamma(2, size=len(tracts)) * (np.arange(len(tracts)) >= 3)
    tract = rng.choice(len(tracts), rows, p=weights / weights.sum())
    is_woman = rng.random(rows) < np.where(tract < len(tracts) / 2, 0.8, 0.2)
    return pd.DataFrame(
        {
            "tract": tracts["GEOID"].to_numpy()[tract],
            "sex": np.where(is_woman, "f", "m"),
            "age": rng.integers(10, size=rows),
            "day": np.datetime64("2024-01-01") + rng.integers(366, size=rows),
            "owner": rng.integers(rows // 2, size=rows),
        }
    )


def write(folder, changes=None, tracts=None, records=None):
    """Write the layer, the cases and their contract. Returns the contract's path."""
    tracts = layer() if tracts is None else tracts
    tracts.to_parquet(folder / "tracts.parquet")
    (cases(tracts) if records is None else records).to_parquet(folder / "town.parquet", index=False)
    (folder / "town.yaml").write_text(json.dumps(town.declared(CODED | (changes or {}))))
    return folder / "town.yaml"
