"""A made-up release that has every column, category and bound of a contract, on which exports are tried."""

from pathlib import Path

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.geo import projection, wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.release import geoparquet
from privgeo_tasks.workspace.job import DATA_NAME


def write_specimen(contract: Contract, frame: Frame, folder: Path) -> Path:
    """Write the made-up release as GeoParquet, and return its path."""
    columns = {
        name: column if column.is_ordered or column.has_domain else column.model_copy(update={"values": ("a",)})
        for name, column in {**contract.columns, **frame.area_columns}.items()
    }
    rows = max([2, *(column.category_count for column in columns.values())])
    arrays = {name: geoparquet.declared(_extremes(column, rows), column) for name, column in columns.items()}
    lon, lat = (np.full(rows, axis[len(axis) // 2]) for axis in projection.grid(frame.extent))
    x, y = frame.to_source(*projection.transformer(frame.lonlat_to_metres).transform(lon, lat))
    schema = geoparquet.schema(columns, frame.source_crs, ["Point"], contract.destination)
    arrays |= dict.fromkeys(geoparquet.geometry_columns(schema), wkb.from_points(x, y))
    geoparquet.write(folder / DATA_NAME, schema, [arrays])
    return folder / DATA_NAME


def _extremes(column: Column, rows: int) -> Floats:
    """The column's bounds, or all of its categories, repeated to fill the rows."""
    return np.resize(np.array(column.reach or range(column.category_count or 2), float), rows)
