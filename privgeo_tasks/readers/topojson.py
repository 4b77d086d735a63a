"""One object of a TopoJSON file. Like GeoJSON, it is kept from GDAL."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import features, geojson, shapes
from privgeo_tasks.readers.layer import SourceLayer, choose_layer


def open_layer(path: Path, source: Source) -> SourceLayer:
    topology = json.loads(geojson.read_whole(path, source).removeprefix("\ufeff"))
    chosen = topology["objects"][choose_layer(list(topology["objects"]), source, path.name)]
    grid = topology.get("transform")

    def placed(positions: Any) -> Any:
        return np.multiply(positions, grid["scale"]) + grid["translate"] if grid else positions

    # On a grid, each position is a step from the one before.
    planar = ([position[:2] for position in arc] for arc in topology["arcs"])
    arcs = [placed(np.cumsum(arc, axis=0)).tolist() if grid else arc for arc in planar]

    def joined(indices: Any) -> Any:
        if not indices or not isinstance(indices[0], int):
            return [joined(part) for part in indices]
        pieces = [arcs[index] if index >= 0 else arcs[~index][::-1] for index in indices]
        return [pieces[0][0], *(position for piece in pieces for position in piece[1:])]

    def feature(member: dict[str, Any]) -> features.Feature:
        properties = ({"id": member["id"]} if "id" in member else {}) | (member.get("properties") or {})
        points = member.get("coordinates")
        coordinates = placed(np.array(points)[..., :2]) if points else joined(member.get("arcs", []))
        return tuple(properties), tuple(properties.values()), shapes.from_geojson(member | {"coordinates": coordinates})

    members = chosen["geometries"] if chosen["type"] == "GeometryCollection" else [chosen]
    # The format names no CRS, and many such files are projected.
    return features.layer_of(list(map(feature, members)), path.name, None, source)
