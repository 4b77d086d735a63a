"""GeoJSON, as one collection or a sequence of features.

Not through GDAL, which types a property by all of its values, and fetches a CRS that is given as a link.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.readers import features, shapes
from privgeo_tasks.readers.layer import SourceLayer

MAX_BYTES = 2 << 30  # the file is held in memory
NEXT_DOCUMENT = re.compile(r"[^\s\x1e\ufeff]")


def read_whole(path: Path, source: Source) -> str:
    """Return a JSON file's text, unless it is too large to hold."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES >> 30} GB, the limit for JSON. Convert it to GeoParquet.")
    return path.read_text(source.encoding or "utf-8")


def open_layer(path: Path, source: Source) -> SourceLayer:
    found: list[features.Feature] = []
    crs = None if source.crs else "OGC:CRS84"
    for document in _documents(read_whole(path, source)):
        if isinstance(document, tuple):
            found.append(document)
        elif isinstance(document, dict) and isinstance(document.get("features"), list):
            found += [each if isinstance(each, tuple) else ((), (), shapes.MALFORMED) for each in document["features"]]
            if document.get("crs"):  # from before RFC 7946
                crs = document["crs"].get("properties", {}).get("name")
        else:
            raise InputError(f"{path.name} is JSON, but not a GeoJSON FeatureCollection.")
    return features.layer_of(found, path.name, crs, source)


def _documents(text: str) -> Iterator[Any]:
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}

    def compact(member: dict[str, Any]) -> Any:
        """Pack a feature as soon as it is parsed, which takes a fraction of the memory."""
        if "geometry" not in member or not ("properties" in member or member.get("type") == "Feature"):
            return member
        properties = member.get("properties")
        properties = properties if isinstance(properties, dict) else {}
        if "id" in member:
            properties.setdefault("id", member["id"])
        names = tuple(properties)
        return shared.setdefault(names, names), tuple(properties.values()), shapes.from_geojson(member["geometry"])

    decoder, end = json.JSONDecoder(object_hook=compact), 0
    while start := NEXT_DOCUMENT.search(text, end):
        document, end = decoder.raw_decode(text, start.start())
        yield document
