"""The points of a GPX file: its waypoints, or those along its routes or tracks."""

from pathlib import Path

from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import features, kml, shapes
from privgeo_tasks.readers.layer import SourceLayer, choose_layer

LAYERS = {"wpt": "waypoints", "rtept": "route_points", "trkpt": "track_points"}


def open_layer(path: Path, source: Source) -> SourceLayer:
    found: dict[str, list[features.Feature]] = {}
    for element in kml.elements(path):
        if element.tag in LAYERS:
            properties = {child.tag: child.text for child in element.iter() if not len(child) and child is not element}
            point = shapes.from_geojson({"type": "Point", "coordinates": [element.get("lon"), element.get("lat")]})
            found.setdefault(LAYERS[element.tag], []).append((tuple(properties), tuple(properties.values()), point))
            element.clear()
    return features.layer_of(found[choose_layer(list(found), source, path.name)], path.name, "OGC:CRS84", source)
