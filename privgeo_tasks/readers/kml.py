"""KML's placemarks, in which public boundaries often come. Links and styles are never followed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import features, shapes
from privgeo_tasks.readers.layer import SourceLayer, choose_layer


def open_layer(path: Path, source: Source) -> SourceLayer:
    """Read every placemark, or those under the folders that `layer` names."""
    found, folders = {}, dict[str, list[ElementTree.Element]]()
    for element in elements(path):
        if element.tag == "Placemark":
            found[element] = _feature(element)
            element.clear()
        elif element.tag in ("Folder", "Document") and (name := element.findtext("name", "").strip()):
            folders.setdefault(name, []).extend(element.iter("Placemark"))
    chosen = dict.fromkeys(folders[choose_layer(list(folders), source, path.name)]) if source.layer else found
    return features.layer_of([found[placemark] for placemark in chosen], path.name, "OGC:CRS84", source)


def elements(path: Path) -> Iterator[ElementTree.Element]:
    """Yield each element of an XML file as it ends, with no namespace in its tag."""
    with path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            element.tag = element.tag.rpartition("}")[2]
            yield element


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
