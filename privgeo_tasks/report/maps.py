"""What map.js draws: positions on a 16-bit grid, and a colour class for each feature and column.

The grid is in Web Mercator, so that the page can work out coordinates and lay a street map under it.
"""

import base64
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.contract import Column
from privgeo_tasks.geo import projection
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import Geometries
from privgeo_tasks.geo.structure import POINTS, POLYGONS
from privgeo_tasks.report.colours import Colouring

GRID = 65_535
MAX_VERTICES = 300_000
DROPPED_BITS = (0, 3, 5)  # any more would show before zooming in
MAX_PATHS = 60_000
MAX_PUBLIC_VERTICES = 80_000  # of all the public layers together
SIMPLIFYING_STEPS = (1, 8, 40)  # tolerances, in steps of the grid, of which the last is under a pixel before zooming
STRAYS = 0.001  # the share of points on each side that the first view may leave out
EARTH_RADIUS_M = 6_378_137
MAX_LATITUDE = 89  # Mercator cannot reach a pole


@dataclass(frozen=True)
class Outlines:
    """The rings or lines of all features, end to end."""

    xy_m: Floats
    path_of_vertex: Indices
    feature_of_path: Indices
    filled: bool

    @classmethod
    def of(cls, dimension: int, xy_m: Floats, path_of_vertex: Indices, feature_of_path: Indices) -> "Outlines | None":
        """Return the outlines, or None for points and for more paths than a page can hold."""
        if dimension == POINTS or len(feature_of_path) > MAX_PATHS:
            return None
        return cls(xy_m, path_of_vertex, feature_of_path, filled=dimension == POLYGONS)


@dataclass(frozen=True)
class MapLayer:
    """One set of features on a map."""

    title: str
    records: Records
    rows: int  # of which `records` may be a sample
    outlines: Outlines | None = None  # without them, each record is a dot
    areas: Mapping[str, int] | None = None  # where each record stands for an area: its name, and the rows in it

    @property
    def xy_m(self) -> Floats:
        return self.outlines.xy_m if self.outlines else np.column_stack([self.records.x_m, self.records.y_m])


@dataclass(frozen=True)
class Grid:
    """The square of Web Mercator that holds a map's features, cut into `GRID` steps each way."""

    frame: Frame
    origin: tuple[int, int]
    step: float

    @classmethod
    def around(cls, frame: Frame, xy_m: Floats) -> "Grid":
        """The grid's figures are rounded, so that every processor writes the same page."""
        xy = _mercator(frame, xy_m)
        west, south = map(math.floor, xy.min(axis=0))
        return cls(frame, (west, south), math.ceil((xy - (west, south)).max() + 1) / GRID)

    def place(self, xy_m: Floats) -> NDArray[np.int64]:
        """Positions in the working CRS, as steps from the origin."""
        steps = np.rint((_mercator(self.frame, xy_m) - self.origin) / self.step)
        return np.asarray(steps.clip(-(2**31), 2**31 - 1), np.int64)


def draw(
    frame: Frame, layers: Sequence[MapLayer], columns: Mapping[str, Column], public: Mapping[str, Geometries]
) -> dict[str, Any]:
    """Return the data of a map. Its layers share a view, a legend, and the `public` lines and points behind them."""
    positions = [layer.xy_m for layer in layers]
    grid = Grid.around(frame, np.concatenate(positions))
    strays = 0 if layers[-1].outlines or layers[-1].areas else int(STRAYS * len(positions[-1]))
    colourings = {
        name: Colouring.of(column, np.concatenate([layer.records.values[name] for layer in layers]))
        for name, column in columns.items()
    }
    return {
        "origin": grid.origin,
        "step": grid.step,
        "view": np.sort(grid.place(positions[-1]), axis=0)[[strays, -1 - strays]].ravel().tolist(),
        "columns": list(columns),
        "legends": [colouring.legend for colouring in colourings.values()],
        "public": [
            {"title": title, **_public_paths(shapes_m, grid, MAX_PUBLIC_VERTICES // len(public))}
            for title, shapes_m in public.items()
        ],
        "layers": [
            {
                "title": layer.title,
                "rows": layer.rows,
                "areas": layer.areas and list(layer.areas.items()),
                "classes": [_packed(by.classes(layer.records.values[name]), "u1") for name, by in colourings.items()],
                **_geometry(layer, grid),
            }
            for layer in layers
        ],
    }


def _mercator(frame: Frame, xy_m: Floats) -> Floats:
    """Web Mercator's x and y. Longitudes run on past 180° where the extent does."""
    lon, lat = np.nan_to_num(frame.to_lonlat(xy_m[:, 0], xy_m[:, 1]), posinf=0, neginf=0)
    middle = frame.extent[0] + projection.width_degrees(frame.extent) / 2
    lon = lon + 360 * np.rint((middle - lon) / 360.001)
    northing = np.arcsinh(np.tan(np.radians(lat.clip(-MAX_LATITUDE, MAX_LATITUDE))))
    return np.asarray(EARTH_RADIUS_M * np.column_stack([np.radians(lon), northing]))


def _geometry(layer: MapLayer, grid: Grid) -> dict[str, Any]:
    """Coarsens the grid until few enough vertices are distinct. Unlike simplifying, that keeps borders shared."""
    if outlines := layer.outlines:
        xy, starts_path = grid.place(outlines.xy_m), np.diff(outlines.path_of_vertex, prepend=-1) > 0
        for bits in DROPPED_BITS:
            snapped = xy >> bits << bits
            kept = starts_path | np.diff(snapped, axis=0, prepend=-1).any(axis=1)
            if np.count_nonzero(kept) <= MAX_VERTICES:
                return {
                    "kind": "polygons" if outlines.filled else "lines",
                    "isCoarse": bits > 0,
                    "xy": _packed(snapped[kept], "<u2"),
                    "pathSizes": _packed(np.bincount(outlines.path_of_vertex[kept]), "<u4"),
                    "featureOfPath": _packed(outlines.feature_of_path, "<u4"),
                }
    dots = grid.place(np.column_stack([layer.records.x_m, layer.records.y_m])).clip(0, GRID)
    return {"kind": "dots", "isCoarse": False, "xy": _packed(dots, "<u2")}


def _public_paths(shapes_m: Geometries, grid: Grid, most_vertices: int) -> dict[str, Any]:
    """Simplify a public layer until it is small enough. Failing that, keep its longest lines."""
    placed = shapely.transform(shapely.get_parts(shapes_m), lambda xy_m: grid.place(xy_m).astype(float))
    placed = np.random.default_rng(0).permutation(placed)  # so that points are thinned evenly
    placed = placed[np.argsort(-shapely.length(placed).round(), kind="stable")]
    for tolerance in SIMPLIFYING_STEPS:
        placed = shapely.simplify(placed, tolerance, preserve_topology=False)
        sizes = shapely.get_num_coordinates(placed)
        if sizes.sum() <= most_vertices:
            break
    kept = sizes.cumsum() <= most_vertices
    xy = shapely.get_coordinates(placed[kept])
    return {"xy": _packed(xy, "<i4"), "pathSizes": _packed(sizes[kept], "<u4"), "isPart": not kept.all()}


def _packed(numbers: NDArray[Any], layout: str) -> str:
    return base64.b64encode(numbers.astype(layout).tobytes()).decode()
