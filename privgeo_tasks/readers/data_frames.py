"""A caller's DataFrame or GeoDataFrame as a Parquet file, which the stages then read like any other source."""

import json
from itertools import chain
from pathlib import Path

import geopandas
import pandas
import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks.common.arrays import blocks
from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.geo import wkb


def write_parquet(data: pandas.DataFrame, positions: list[int], path: Path) -> None:
    """Write the columns at these positions, a partition at a time, so that the table is never copied whole."""
    tables = (_to_arrow(data.iloc[rows].iloc[:, positions]) for rows in blocks(len(data), PARTITION_ROWS))
    first = next(tables)
    ranged = [field.name for field in first.schema if pa.types.is_primitive(field.type)]  # to skip row groups by
    with pq.ParquetWriter(
        path, first.schema, compression="none", use_dictionary=False, write_statistics=ranged
    ) as file:
        for table in chain([first], tables):
            file.write_table(table)


def _to_arrow(part: pandas.DataFrame) -> pa.Table:
    """Convert rows to GeoParquet's columns. Python objects become text, so that no row decides another's type."""
    arrays, geometries = {}, {}
    for name, column in part.items():
        if isinstance(shapes := column.array, geopandas.array.GeometryArray):
            arrays[str(name)] = wkb.from_shapes(shapes.to_numpy())
            geometries[str(name)] = {"encoding": "WKB", "crs": shapes.crs and shapes.crs.to_json_dict()}
        else:
            arrays[str(name)] = pa.array(column.astype("string") if column.dtype == object else column)
    geo = {"primary_column": getattr(part, "active_geometry_name", None), "columns": geometries}
    return pa.table(arrays, metadata={"geo": json.dumps(geo)} if geometries else None)
