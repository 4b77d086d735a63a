"""The contract's public polygon files. They hold no records, but are opened with the same readers."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from privgeo_tasks.contract.columns import MAX_CATEGORIES
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.polygons import PolygonLayer
from privgeo_tasks.geo.projection import parse_crs
from privgeo_tasks.readers import values
from privgeo_tasks.readers.opening import open_layer
from privgeo_tasks.readers.source import WKB, OpenSource

MAX_VERTICES = 10_000_000
NAME = "name"


def read_polygons(key: str, path: str, layer: str | None = None, field: str | None = None) -> PolygonLayer:
    """Read a public polygon file. `key` is where the contract names it, and `field` the column of names."""
    try:
        return _read(key, Source(path=path, layer=layer), field)
    except InputError as error:
        message = error.message.removeprefix("source.path: ")
        if field is None:  # a boundary has no key for its layer
            message = message.replace("source.layer: write", "give a file that holds only")
        raise InputError(f"{key}: {message.removeprefix('source.')}", error.detail) from error


def _read(key: str, source: Source, field: str | None) -> PolygonLayer:
    path = Path(str(source.path))
    if not path.is_file():
        raise InputError(f"there is no file {path}.")
    layer = open_layer(path, source)
    if layer.geometry is None or layer.crs is None:
        raise InputError(f"{path.name} must hold polygons and say which CRS they are in.")
    opened = OpenSource(source, [layer], parse_crs(layer.crs, f"the CRS of {path.name}"))
    shapes, names, vertices = [], [], 0
    for batch in opened.batches({NAME: field} if field else {}):
        shapes.append(wkb.parse(batch[WKB]))
        if shapely.is_missing(shapes[-1]).sum() > batch[WKB].null_count:
            raise InputError(f"{path.name} has a geometry that is damaged, or nested too deeply.")
        names += (values.texts(batch[NAME]) if field else pa.repeat("", len(shapes[-1]))).to_pylist()
        vertices += shapely.get_num_coordinates(shapes[-1]).sum()
        if vertices > MAX_VERTICES:
            raise InputError(f"{path.name} has over {MAX_VERTICES:,} vertices. Simplify it.")

    # Twice, since a collection may hold multipolygons.
    members, features = shapely.get_parts(np.concatenate([np.empty(0, object), *shapes]), return_index=True)
    parts, owners = shapely.get_parts(members, return_index=True)
    is_polygon = (shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)
    names = [names[feature] for feature in features[owners[is_polygon]]]
    if not names:
        raise InputError(f"{path.name} holds no polygons.")
    if not np.isfinite(shapely.get_coordinates(parts[is_polygon])).all():
        raise InputError(f"{path.name} has coordinates that are not numbers.")
    if None in names:
        raise InputError(f"some polygons in {path.name} have no {field!r}. Name them, or remove them.")
    if len(set(names)) > MAX_CATEGORIES:
        raise InputError(f"{field!r} has over {MAX_CATEGORIES:,} different values in {path.name}.")
    return PolygonLayer(key, opened.crs, parts[is_polygon], names)
