"""The contract's public layers. They hold no records, but are opened with the same readers."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from privgeo_tasks.contract.areas import MAX_AREAS
from privgeo_tasks.contract.model import Contract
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
FIELD, POPULATION = "field", "population"


def read_boundary(path: str) -> PolygonLayer:
    with _refusing_as("boundary", has_layer_key=False):
        return _read_polygons("boundary", Source(path=path), None, or_points=False)


def read_areas(contract: Contract, name: str) -> PolygonLayer:
    """Read one layer of the contract's `areas`. That of `source.area` may hold points."""
    area, key = contract.areas[name], f"areas.{name}"
    source = Source(path=area.path, layer=area.layer)
    with _refusing_as(key):
        layer = _read_polygons(key, source, area.field, or_points=name == contract.source.area)
        return (
            replace(layer, populations=_populations(source, area.field, area.population)) if area.population else layer
        )


def coded_crs(contract: Contract) -> CRS:
    """Return the CRS of the layer of `source.area`, which is also the release's."""
    area = contract.areas[name := str(contract.source.area)]
    with _refusing_as(f"areas.{name}"):
        return _open(Source(path=area.path, layer=area.layer), "polygons or points").crs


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


def _open(source: Source, wanted: str) -> OpenSource:
    path = Path(str(source.path))
    if not path.exists():
        raise InputError(f"there is no file {path}.")
    layer = open_layer(path, source)
    if layer.geometry is None or layer.crs is None:
        raise InputError(f"{path.name} must hold {wanted} and say which CRS they are in.")
    return OpenSource(source, [layer], parse_crs(layer.crs, f"the CRS of {path.name}"))


def _read_features(source: Source, field: str | None, wanted: str) -> tuple[CRS, Geometries, list[pa.Array]]:
    """A file's CRS, its geometries, and its values of `field` in batches. `wanted` says what it should hold."""
    opened, path = _open(source, wanted), Path(str(source.path))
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


def _read_polygons(key: str, source: Source, field: str | None, or_points: bool) -> PolygonLayer:
    path, wanted = Path(str(source.path)), "polygons or points" if or_points else "polygons"
    crs, shapes, fields = _read_features(source, field, wanted)
    names = [name for batch in fields for name in values.texts(batch).to_pylist()] if field else [""] * len(shapes)

    # Twice, since a collection may hold multipolygons.
    members, features = shapely.get_parts(shapes, return_index=True)
    parts, owners = shapely.get_parts(members, return_index=True)
    kinds = [shapely.GeometryType.POLYGON, *[shapely.GeometryType.POINT] * or_points]
    is_area = np.isin(shapely.get_type_id(parts), kinds) & ~shapely.is_empty(parts)
    names = [names[feature] for feature in features[owners[is_area]]]
    if not names:
        raise InputError(f"{path.name} holds no {wanted}.")
    if not np.isfinite(shapely.get_coordinates(parts[is_area])).all():
        raise InputError(f"{path.name} has coordinates that are not numbers.")
    if None in names:
        raise InputError(f"some {wanted} in {path.name} have no {field!r}. Name them, or remove them.")
    if len(set(names)) > MAX_AREAS:
        raise InputError(f"{field!r} has over {MAX_AREAS:,} different values in {path.name}.")
    return PolygonLayer(key, crs, parts[is_area], names)


def _populations(source: Source, field: str, population: str) -> dict[str, float | None]:
    """Each name's population, as the sum over its features. One that is missing or negative is unknown."""
    by_name: dict[str, list[float]] = {}
    for batch in _open(source, "polygons").batches({FIELD: field, POPULATION: population}):
        people = values.numbers(batch[POPULATION], source).tolist()
        for name, count in zip(values.texts(batch[FIELD]).to_pylist(), people, strict=True):
            by_name.setdefault(name, []).append(count if count >= 0 else math.nan)
    sums = {name: math.fsum(counts) for name, counts in by_name.items()}
    if all(map(math.isnan, sums.values())):
        raise InputError(f"the population {population!r} holds no numbers. Name another column, or remove it.")
    return {name: None if math.isnan(total) else total for name, total in sums.items()}
