"""The contract's public layers. They hold no records, but are opened with the same readers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from privgeo_tasks.contract.columns import MAX_CATEGORIES
from privgeo_tasks.contract.place_on import PlaceOn
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.geometries import Geometries
from privgeo_tasks.geo.placing import WeightedLayer
from privgeo_tasks.geo.polygons import PolygonLayer
from privgeo_tasks.geo.projection import parse_crs
from privgeo_tasks.readers import values
from privgeo_tasks.readers.opening import open_layer
from privgeo_tasks.readers.source import WKB, OpenSource

MAX_VERTICES = 10_000_000
FIELD = "field"


def read_polygons(key: str, path: str, layer: str | None = None, field: str | None = None) -> PolygonLayer:
    """Read a public polygon file. `key` is where the contract names it, and `field` the column of names."""
    with _refusing_as(key, has_layer_key=field is not None):
        return _read_polygons(key, Source(path=path, layer=layer), field)


def read_place_on(declared: PlaceOn) -> WeightedLayer:
    """Read the layer that points are placed on. Features with no geometry, or a weight of zero, are left out."""
    source, name = Source(path=declared.path, layer=declared.layer), Path(declared.path).name
    with _refusing_as("place_on"):
        crs, shapes, fields = _read_features(source, declared.weight, "lines, points or polygons")
        kept = shapely.get_num_coordinates(shapes) > 0
        if not kept.any():
            raise InputError(f"{name} holds no lines, points or polygons.")
        is_collection = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
        if is_collection[kept].any() or np.ptp(shapely.get_dimensions(shapes[kept])):
            raise InputError(f"{name} mixes kinds of geometry. Give only lines, only points or only polygons.")
        if not np.isfinite(shapely.get_coordinates(shapes)).all():
            raise InputError(f"{name} has coordinates that are not numbers.")
        if declared.weight is None:
            return WeightedLayer(crs, shapes[kept], None)
        weights = np.concatenate([values.numbers(field, source) for field in fields])
        if not ((weights[kept] >= 0).all() and weights[kept].any()):
            raise InputError(
                f"the weight {declared.weight!r} must be a number for every feature of {name}: none missing or below "
                "zero, and not all zero. Fill it in, or remove `weight`."
            )
        kept &= weights > 0
        return WeightedLayer(crs, shapes[kept], weights[kept])


@contextmanager
def _refusing_as(key: str, has_layer_key: bool = True) -> Iterator[None]:
    """Make the readers' refusals name this key of the contract, in place of `source`."""
    try:
        yield
    except InputError as error:
        message = error.message.removeprefix("source.path: ")
        if not has_layer_key:
            message = message.replace("source.layer: write", "give a file that holds only")
        raise InputError(f"{key}: {message.removeprefix('source.')}", error.detail) from error


def _read_features(source: Source, field: str | None, wanted: str) -> tuple[CRS, Geometries, list[pa.Array]]:
    """A file's CRS, its geometries, and its values of `field` in batches. `wanted` says what it should hold."""
    path = Path(str(source.path))
    if not path.is_file():
        raise InputError(f"there is no file {path}.")
    layer = open_layer(path, source)
    if layer.geometry is None or layer.crs is None:
        raise InputError(f"{path.name} must hold {wanted} and say which CRS they are in.")
    opened = OpenSource(source, [layer], parse_crs(layer.crs, f"the CRS of {path.name}"))
    shapes, fields, vertices = [np.empty(0, object)], [], 0
    for batch in opened.batches({FIELD: field} if field else {}):
        shapes.append(wkb.parse(batch[WKB]))
        if shapely.is_missing(shapes[-1]).sum() > batch[WKB].null_count:
            raise InputError(f"{path.name} has a geometry that is damaged, or nested too deeply.")
        fields += [batch[FIELD]] if field else []
        vertices += shapely.get_num_coordinates(shapes[-1]).sum()
        if vertices > MAX_VERTICES:
            raise InputError(f"{path.name} has over {MAX_VERTICES:,} vertices. Simplify it.")
    return opened.crs, np.concatenate(shapes), fields


def _read_polygons(key: str, source: Source, field: str | None) -> PolygonLayer:
    path = Path(str(source.path))
    crs, shapes, fields = _read_features(source, field, "polygons")
    names = [name for batch in fields for name in values.texts(batch).to_pylist()] if field else [""] * len(shapes)

    # Twice, since a collection may hold multipolygons.
    members, features = shapely.get_parts(shapes, return_index=True)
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
    return PolygonLayer(key, crs, parts[is_polygon], names)
