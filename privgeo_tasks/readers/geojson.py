"""GeoJSON features or plain JSON records, as one collection or one after another.

Not through GDAL, which types a property by all of its values, and fetches a CRS that is given as a link.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.readers import features, shapes
from privgeo_tasks.readers.formats import BY_GDAL
from privgeo_tasks.readers.layer import SourceLayer, choose_layer, refuse_if_too_large

NEXT_DOCUMENT = re.compile(r"[^\s\x1e\ufeff]")


def read_whole(path: Path, source: Source) -> str:
    """Return a JSON file's text, unless it is too large to hold."""
    refuse_if_too_large(path)
    return path.read_text(source.encoding or "utf-8")


def open_layer(path: Path, source: Source) -> SourceLayer:
    found: list[features.Feature] = []
    crs, records = None if source.crs else "OGC:CRS84", 0
    for document in _documents(read_whole(path, source)):
        if isinstance(document, dict) and isinstance(document.get("features"), list):
            if "spatialReference" in document or "geometryType" in document:
                raise InputError(f"{path.name} is Esri JSON. Ask the service for f=geojson. Or else: {BY_GDAL}")
            found += [each if isinstance(each, tuple) else ((), (), shapes.MALFORMED) for each in document["features"]]
            if document.get("crs"):  # from before RFC 7946
                crs = document["crs"].get("properties", {}).get("name")
            continue
        if isinstance(document, dict) and document.get("type") == "Topology":
            raise InputError(f"{path.name} is TopoJSON. Rename it so that it ends in .topojson.")
        if isinstance(document, dict) and source.layer:  # a service's answer, with its records under one key
            document = document[choose_layer(list(document), source, path.name)]
        for each in document if isinstance(document, list) else [document]:
            if not isinstance(each, tuple | dict):
                raise InputError(f"{path.name} is JSON, but neither GeoJSON nor a list of objects. Save it as CSV.")
            records += isinstance(each, dict)
            found.append((*_named_values(each), None) if isinstance(each, dict) else each)
    layer = features.layer_of(found, path.name, crs, source)
    if not records:
        return layer
    if records < len(found):
        raise InputError(f"{path.name} has GeoJSON features among other objects. Remove those that are not features.")
    if records == 1 and not source.layer and any(map(_is_list_of_objects, found[0][1])):
        raise InputError(f"{path.name} is one JSON object. Name the key that holds its records with source.layer.")
    return replace(layer, geometry=None, crs=None)


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and dict in map(type, value)


def _named_values(record: dict[str, Any]) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    """Return a record's names and values, with each field of an object also under a name such as `place.city`."""
    names, values = tuple(record), tuple(record.values())
    if dict in map(type, values):
        for name, value in record.items():
            if isinstance(value, dict):
                inner_names, inner_values = _named_values(value)
                names, values = names + tuple(f"{name}.{inner}" for inner in inner_names), values + inner_values
    return _shared(names), values


@lru_cache(1024)
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return one copy of the names for all the records that have them."""
    return names


def _documents(text: str) -> Iterator[Any]:
    def compact(member: dict[str, Any]) -> Any:
        """Pack a feature as soon as it is parsed, which takes a fraction of the memory."""
        if "geometry" not in member or not ("properties" in member or member.get("type") == "Feature"):
            return member
        properties = member.get("properties")
        properties = properties if isinstance(properties, dict) else {}
        if "id" in member:
            properties.setdefault("id", member["id"])
        return *_named_values(properties), shapes.from_geojson(member["geometry"])

    decoder, end = json.JSONDecoder(object_hook=compact), 0
    while start := NEXT_DOCUMENT.search(text, end):
        document, end = decoder.raw_decode(text, start.start())
        yield document
