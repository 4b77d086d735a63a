"""KML's placemarks, in which public boundaries often come. Links and styles are never followed."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import features, shapes
from privgeo_tasks.readers.layer import SourceLayer


def open_layer(path: Path, source: Source) -> SourceLayer:
    found = []
    with path.open("rb") as file:
        try:
            for _, element in ElementTree.iterparse(file):
                element.tag = element.tag.rpartition("}")[2]
                if element.tag == "Placemark":
                    found.append(_feature(element))
                    element.clear()
        except ElementTree.ParseError as error:
            raise ValueError(str(error)) from error
    return features.layer_of(found, path.name, "OGC:CRS84", source)


def _feature(placemark: ElementTree.Element) -> features.Feature:
    properties = {tag: placemark.findtext(tag) for tag in ("name", "description")}
    properties |= {data.get("name", ""): data.findtext("value") for data in placemark.iter("Data")}
    properties |= {data.get("name", ""): data.text for data in placemark.iter("SimpleData")}
    by_kind: dict[str, list[Any]] = {
        "Polygon": [
            [_positions(ring) for side in ("outer", "inner") for ring in polygon.iterfind(f"{side}BoundaryIs/*")]
            for polygon in placemark.iter("Polygon")
        ],
        "LineString": [_positions(line) for line in placemark.iter("LineString")],
        "Point": [position for point in placemark.iter("Point") for position in _positions(point)],
    }
    # A point beside a shape is where its label goes.
    kind, parts = next(((kind, parts) for kind, parts in by_kind.items() if parts), ("Point", []))
    geometry: dict[str, Any] = {"type": f"Multi{kind}", "coordinates": parts}
    if len(parts) == 1:
        geometry = {"type": kind, "coordinates": parts[0]}
    return tuple(properties), tuple(properties.values()), shapes.from_geojson(geometry)


def _positions(element: ElementTree.Element) -> list[list[str]]:
    return [position.split(",") for position in element.findtext("coordinates", "").replace(", ", ",").split()]
