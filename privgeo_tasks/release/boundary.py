"""The release's copy of its public boundary, by which rows that are drawn from the release stay inside it too."""

import json
from pathlib import Path

import shapely

from privgeo_tasks.common import files
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.projection import LONLAT

BOUNDARY_NAME = "boundary.geojson"


def write_boundary(frame: Frame, folder: Path) -> None:
    """Write any boundary into a release's folder. It keeps its own CRS, in which its edges are straight."""
    if frame.boundary and (crs := frame.boundary.crs):
        named = "" if crs == LONLAT else f'"crs": {json.dumps({"type": "name", "properties": {"name": crs}})}, '
        polygons = shapely.to_geojson(shapely.from_wkb(frame.boundary.parts))
        features = ",\n".join(f'{{"type": "Feature", "properties": {{}}, "geometry": {each}}}' for each in polygons)
        files.write_text(
            folder / BOUNDARY_NAME, f'{{"type": "FeatureCollection", {named}"features": [\n{features}]}}\n'
        )
