"""The files that each page of the manual takes its reader to have. They are made in the current folder."""

import shutil
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
import yaml

from tests.support import town
from tests.support.programs import ROOT

EXAMPLES = ROOT / "examples"
ROWS = 4000
EXTENT = [-122.55, 47.1, -121.3, 47.8]
CONTRACT = {
    "dataset": "sales",
    "source": {"path": "sales.csv", "x": "lon", "y": "lat", "crs": "EPSG:4326"},
    "extent": EXTENT,
    "privacy": {"epsilon": 1, "delta": 1e-6, "unit": "record", "budget": {"epsilon": 4, "delta": 1e-5}},
    "columns": {"price": {"type": "integer", "bounds": [0, 3_000_000]}},
}
YES_OR_NO = {"type": "boolean"}


def prepare(page):
    """Make the page's files. Returns the contract of which its YAML blocks are parts."""
    changes = {
        "README.md": sales_csv,
        "docs/accuracy.md": lambda: sales_csv(contract_file="mine.yaml"),
        "docs/areas.md": areas,
        "docs/columns.md": columns,
        "docs/commands.md": extracts,
        "docs/error-bars.md": release_folder,
        "docs/exports.md": sales_csv,
        "docs/locations.md": public_layers,
        "docs/methods.md": parcels,
        "docs/planning.md": lambda: sales_csv(contract_file="sales.yaml"),
        "docs/rules.md": lambda: sales_csv(sales(3 * ROWS)),
        "docs/sources.md": odd_spellings,
        "docs/trips.md": rides,
    }.get(page.relative_to(ROOT).as_posix(), dict)()
    return CONTRACT | (changes or {})


def sales(rows=ROWS):
    """Evenly spaced rows of the bundled sales."""
    table = pd.read_parquet(EXAMPLES / "king-county-sales.parquet")
    return table.iloc[np.linspace(0, len(table) - 1, rows).astype(int)].reset_index(drop=True)


def sales_csv(table=None, contract_file=None):
    (sales() if table is None else table).to_csv("sales.csv", index=False)
    if contract_file:
        Path(contract_file).write_text(yaml.safe_dump(CONTRACT))


def coin_tosses(*names):
    return dict(zip(names, np.random.default_rng(0).random((len(names), ROWS)) < 0.5, strict=True))


def strips(path, field, **fields):
    """Write ten polygons that divide the extent from south to north. Returns the borders between them."""
    west, south, east, north = EXTENT
    borders = np.linspace(south, north, 11)
    boxes = shapely.segmentize(shapely.box(west, borders[:-1], east, borders[1:]), 0.05)
    geopandas.GeoDataFrame({field: list("0123456789"), **fields}, geometry=boxes, crs=4326).to_file(path)
    return borders[1:-1]


def areas():
    table, borders = sales().assign(**coin_tosses("sex")), strips("tracts.gpkg", "GEOID", POP2020=5000)
    sales_csv(table)
    table.assign(tract=np.digitize(table.lat, borders)).drop(columns=["lon", "lat"]).to_csv("cases.csv", index=False)
    return {"columns": {"sex": YES_OR_NO}}


def columns():
    tosses = coin_tosses("waterfront", "race", "sex", "searched", "religion")
    sales_csv(sales().assign(**tosses))
    return {"columns": CONTRACT["columns"] | dict.fromkeys(tosses, YES_OR_NO)}


def extracts():
    Path("extracts").mkdir()
    table = sales()[["lon", "lat", "price"]]
    for month in pd.date_range("2024-01-01", periods=12, freq="MS"):
        table.assign(sold=month.date()).to_parquet(f"extracts/{month:%Y-%m}.parquet")


def release_folder():
    shown = {"sqft_living": {"type": "integer", "bounds": [0, 8000]}, "view": {"type": "integer", "bounds": [0, 4]}}
    sales_csv()
    sales(ROWS + 1).to_csv("last-years-open-data.csv", index=False)
    contract = CONTRACT | {"dataset": "king-county-sales", "columns": CONTRACT["columns"] | shown}
    Path("contract.yaml").write_text(yaml.safe_dump(contract))
    shutil.copytree(town.release(Path("contract.yaml")).release, "king-county-sales/all")


def public_layers():
    table = sales()
    sales_csv(table)
    geopandas.read_file(EXAMPLES / "king-county-outline.geojson").to_file("land.gpkg")
    strips("boroughs.gpkg", "name")
    streets = shapely.linestrings(table[["lon", "lat"]].to_numpy()[:, None] + [[-1e-4, 0], [1e-4, 0]])
    geopandas.GeoDataFrame({"traffic": table.grade}, geometry=streets, crs=4326).to_file("streets.gpkg")


def parcels():
    west, south = np.indices((10, 10)).reshape(2, -1) / 100 + [[-122.3], [47.5]]
    boxes = shapely.set_precision(shapely.box(west, south, west + 0.01, south + 0.01), 1e-6)
    geopandas.GeoDataFrame(geometry=boxes, crs=4326).to_file("parcels.gpkg")
    return {"source": {"path": "parcels.gpkg"}, "columns": {}}


def odd_spellings():
    table = sales()
    area = [("?", "-999", *[f"{value},5"] * 18)[row % 20] for row, value in enumerate(table.sqft_living)]
    table.assign(area=area, sold=pd.to_datetime(table.date).dt.strftime("%m%d%Y")).to_csv("a.csv", index=False)


def rides():
    table = sales()
    table.assign(to_lon=table.lon + 0.01, to_lat=table.lat - 0.01, fare=table.grade * 5).to_csv(
        "rides.csv", index=False
    )
