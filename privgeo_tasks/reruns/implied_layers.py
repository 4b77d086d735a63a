"""Stand-ins for the public layers that a release's folder does not hold. They are made from its rows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pyarrow as pa
import shapely

from privgeo_tasks.columns.records import stride_for
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.release import geoparquet

FIELD = "name"
MOST_CELLS = 50_000  # of a layer of areas, besides one for each area


def write(terms: Mapping[str, Any], rows: pa.Table, frame: Frame, folder: Path) -> dict[str, Any]:
    """Write a stand-in for each layer that the terms name, and return the contract's keys for them."""

    def saved(layer: geopandas.GeoDataFrame, stem: str) -> dict[str, str]:
        layer.to_parquet(path := folder / f"{stem}.parquet", index=False)
        return {"path": str(path)}

    keys: dict[str, Any] = {"areas": {}}
    for number, name in enumerate(terms.get("areas", {})):
        layer = _coded_points(rows, name, frame) if name == terms.get("source.area") else _cells(rows, name, frame)
        keys["areas"][name] = saved(layer, f"areas-{number}") | {"field": FIELD}
    if "place_on" in terms:
        keys["place_on"] = saved(_sites(rows, frame), "sites")
    return keys


def _sites(rows: pa.Table, frame: Frame) -> geopandas.GeoDataFrame:
    """Every position at which a row starts or ends."""
    chunks = [chunk for name in geoparquet.geometry_columns(rows.schema) for chunk in rows[name].chunks]
    return geopandas.GeoDataFrame(geometry=wkb.parse(pa.chunked_array(chunks).unique()), crs=frame.source_crs)


def _coded_points(rows: pa.Table, name: str, frame: Frame) -> geopandas.GeoDataFrame:
    """The point of each area that has rows."""
    areas = rows.group_by([name, geoparquet.GEOMETRY], use_threads=False).aggregate([])
    points = wkb.parse(areas[geoparquet.GEOMETRY].combine_chunks())
    return geopandas.GeoDataFrame({FIELD: areas[name].to_pylist()}, geometry=points, crs=frame.source_crs)


def _cells(rows: pa.Table, name: str, frame: Frame) -> geopandas.GeoDataFrame:
    """Polygons that give every place the area of its nearest row: the rows' Voronoi cells, dissolved by area."""
    names = rows[name].to_pandas()
    chosen = np.flatnonzero(~names.duplicated() | (names.index % stride_for(len(rows), MOST_CELLS) == 0))
    points = shapely.point_on_surface(wkb.parse(rows[geoparquet.GEOMETRY].take(chosen).combine_chunks()))
    xy_m = np.column_stack(frame.to_metres(shapely.get_x(points), shapely.get_y(points)))
    xy_m, first = np.unique(xy_m.round(1), axis=0, return_index=True)
    box = shapely.box(*frame.bounds_m)
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(xy_m), extend_to=box, ordered=True))
    layer = geopandas.GeoDataFrame({FIELD: names.array[chosen[first]]}, geometry=cells, crs=frame.working_crs)
    return layer.set_geometry(layer.make_valid()).dissolve(FIELD, as_index=False).clip(box)
