"""Made-up points, lines and polygons that lie where a contract allows, and keep its topology."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import shapely

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.territory import Territory

TOWNS = 12  # the clusters in which points lie
TOWN_WIDTH = 0.03  # their standard deviation, as a share of the extent's side
RURAL_SHARE = 0.3  # of the points, which lie anywhere
BATCH = 1 << 16
MOST_BATCHES = 200  # that may bring no point, before the territory is taken to be empty
MOST_SQUARES = 50_000_000
NO_ROOM = "The boundary covers too little of the extent to place mock rows in. Narrow `extent`, or remove it."


@dataclass(frozen=True)
class MockGeometry:
    """Each row's geometry as WKB in the release's CRS, the types among them, and each row's code in each layer."""

    encoded: pa.Array
    types: list[str]
    areas: Mapping[str, Floats]


def mock_geometry(contract: Contract, frame: Frame, count: int, rng: np.random.Generator) -> MockGeometry:
    """Make lines for a network, polygons for the other topologies that need them, and otherwise points."""
    territory, topology, coded = Territory(frame), contract.geometry.topology, {}
    if topology != "independent":
        squares_m = _squares_m(territory, count)
        x_m, y_m = squares_m.mean(axis=1).T
        kind = "LineString" if topology == "network" else "Polygon"
        shapes_m = shapely.linestrings(squares_m[:, ::2]) if topology == "network" else shapely.polygons(squares_m)
        encoded = pa.array(shapely.to_wkb(shapely.transform(shapes_m, territory.to_output), byte_order=1), pa.binary())
        return MockGeometry(encoded, [kind, f"Multi{kind}"], _areas_at(frame, x_m, y_m))
    if area := contract.source.area:
        if not len(inside := np.flatnonzero(territory.contains(*frame.anchors.T))):
            raise InputError(f"areas.{area}: no area lies in the extent. Check `extent`, or remove it.")
        codes = inside[_uneven_choice(np.ones(len(inside)), count, rng)]
        (x_m, y_m), (x, y), coded = frame.anchors_m[codes].T, frame.anchors[codes].T, {area: codes.astype(float)}
    else:
        layer = frame.place_on
        x_m, y_m = (
            layer.xy_m[_uneven_choice(layer.masses, count, rng)] if layer else _towns_m(territory, count, rng)
        ).T
        x, y = frame.to_source(x_m, y_m)
    return MockGeometry(wkb.from_points(x, y), ["Point"], _areas_at(frame, x_m, y_m) | coded)


def _areas_at(frame: Frame, x_m: Floats, y_m: Floats) -> dict[str, Floats]:
    return {name: layer.codes(x_m, y_m) for name, layer in frame.areas.items()}


def _uneven_choice(weights: Floats, count: int, rng: np.random.Generator) -> np.ndarray:
    chances = weights * rng.exponential(size=len(weights))
    return rng.choice(len(weights), count, p=chances / chances.sum())


def _towns_m(territory: Territory, count: int, rng: np.random.Generator) -> Floats:
    """Points inside the territory, most of them in a few clusters."""
    low_m, high_m = np.reshape(territory.frame.bounds_m, (2, 2))
    towns_m, found, total, misses = rng.uniform(low_m, high_m, (TOWNS, 2)), [], 0, 0
    while total < count:
        urban_m = rng.normal(rng.choice(towns_m, BATCH), TOWN_WIDTH * (high_m - low_m))
        xy_m = np.where(rng.random((BATCH, 1)) < RURAL_SHARE, rng.uniform(low_m, high_m, (BATCH, 2)), urban_m)
        found.append(xy_m[territory.contains_m(*xy_m.T)])
        total, misses = total + len(found[-1]), misses + (not len(found[-1]))
        if misses > MOST_BATCHES:
            raise InputError(NO_ROOM)
    return np.concatenate(found)[:count]


def _squares_m(territory: Territory, count: int) -> Floats:
    """The four corners of each of `count` squares of one grid, which lie inside the territory and near its middle.

    Every other square starts at its next corner, so that the diagonals from the first corners meet.
    """
    frame = territory.frame
    low_m, high_m = np.reshape(frame.bounds_m, (2, 2))
    side_m = math.sqrt((high_m - low_m).prod() / count)
    while ((high_m - low_m) / side_m).prod() < MOST_SQUARES:
        cells = np.indices(tuple(np.ceil((high_m - low_m) / side_m).astype(int))).reshape(2, -1).T
        cells = cells[territory.contains_m(*(low_m + (cells + 0.5) * side_m).T)]
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])[(np.arange(4) + cells.sum(axis=1)[:, None] % 2) % 4]
        squares_m = low_m + (cells[:, None] + corners) * side_m
        squares_m = squares_m[territory.covers(shapely.transform(shapely.polygons(squares_m), territory.to_output))]
        if len(squares_m) >= count:
            distances_m = np.hypot(*(squares_m.mean(axis=1) - squares_m.mean(axis=(0, 1))).T)
            return np.asarray(squares_m[np.argsort(distances_m)[:count]])
        side_m /= math.sqrt(2)
    raise InputError(NO_ROOM)
