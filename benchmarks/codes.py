"""A million rows that a code locates, and tables of them, beside plain points and with ten times the areas."""

import json

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from benchmarks import harness, inputs
from privgeo_tasks.geo import wkb

ROWS, AREAS, VERTICES = 1_000_000, 8500, 40


def coded(points, areas, tables=()):
    """Write the same records with the code of a grid's square in place of each point. Returns the contract's path."""
    side, (west, south, east, north) = round(areas**0.5), inputs.EXTENT
    width, height = (east - west) / side, (north - south) / side
    column, row = np.indices((side, side)).reshape(2, -1)
    x, y = west + column * width, south + row * height
    squares = shapely.segmentize(shapely.box(x, y, x + width, y + height), 2 * (width + height) / VERTICES)
    codes = np.char.zfill(np.arange(side**2).astype(str), 11)
    path = points.with_name(f"codes-{areas}-{len(tables)}.yaml")
    layer, source = path.with_suffix(".layer.parquet"), path.with_suffix(".parquet")
    geopandas.GeoDataFrame({"code": codes}, geometry=squares, crs=4326).to_parquet(layer)

    records = pq.read_table(points.with_suffix(".parquet")).replace_schema_metadata()
    lon, lat, _ = wkb.to_points(records["geometry"].combine_chunks())
    column, row = np.clip([(lon - west) // width, (lat - south) // height], 0, side - 1).astype(int)
    pq.write_table(
        records.drop_columns("geometry").append_column("tract", pa.array(codes[column * side + row])), source
    )
    contract = json.loads(points.read_text()) | {
        "source": {"path": source.name, "area": "tract"},
        "areas": {"tract": {"path": layer.name, "field": "code"}},
        "tables": list(tables),
    }
    path.write_text(json.dumps(contract))
    return path


def run(scratch):
    points = inputs.points(scratch, ROWS)
    plain, few = harness.release(points), harness.release(coded(points, AREAS))
    harness.show(f"{ROWS:,} rows in {AREAS:,} areas", few, "points", plain, 2)
    tabled = harness.release(coded(points, AREAS, [["tract"], ["tract", "c4"]]))
    harness.show("the same with two tables", tabled, "points", plain, 2)
    harness.show(f"{10 * AREAS:,} areas", harness.release(coded(points, 10 * AREAS)), f"{AREAS:,}", few, 10)
