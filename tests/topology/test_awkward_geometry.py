"""Every flaw here can be mended, so each case must give a valid release, whatever the noise. None may be refused."""

import numpy as np
import pytest
import shapely
from pyproj import Transformer

from tests.support import layers

POLYGON_FLAWS = {
    "sliver": lambda ring, rng: shapely.Polygon([ring[0], ring[1], (ring[0] + ring[1]) / 2 + 1e-6]),
    "flat": lambda ring, rng: shapely.Polygon([ring[0], ring[0] + (8, 0), ring[0] + (16, 0)]),
    "spike": lambda ring, rng: shapely.Polygon([ring[0], ring[0] + rng.normal(0, 40, 2), *ring]),
    "bow tie": lambda ring, rng: shapely.Polygon(rng.permutation(ring[:-1])),
    "doubled vertices": lambda ring, rng: shapely.Polygon(np.repeat(ring, 2, axis=0)),
    "twice round": lambda ring, rng: shapely.Polygon([*ring[:-1], *ring]),
    "z": lambda ring, rng: shapely.force_3d(shapely.Polygon(ring), 12),
    "dense": lambda ring, rng: shapely.segmentize(shapely.Polygon(ring), 0.5),
    "shifted": lambda ring, rng: shapely.Polygon(ring + rng.normal(0, rng.choice([1e-6, 0.05, 10]), 2)),
    "touching holes": lambda ring, rng: shapely.Polygon(ring, [_wedge(ring, 0), _wedge(ring, 2)]),
    "stray hole": lambda ring, rng: shapely.Polygon(ring, [_wedge(ring, 0) + 45]),
    "hole as large as the shell": lambda ring, rng: shapely.Polygon(ring, [ring]),
    "overlapping parts": lambda ring, rng: shapely.multipolygons(shapely.polygons([ring, ring + 3])),
    "collapsed part": lambda ring, rng: shapely.multipolygons([shapely.Polygon(ring), shapely.Polygon([ring[0]] * 4)]),
}
LINE_FLAWS = {
    "loop": lambda line, rng: shapely.LineString([*line, line[0] + rng.normal(0, 9, 2), line[0]]),
    "there and back": lambda line, rng: shapely.LineString([*line, *line[::-1]]),
    "tiny": lambda line, rng: shapely.LineString([line[0], line[0] + 1e-6]),
    "z": lambda line, rng: shapely.force_3d(shapely.LineString(line), 12),
    "dense": lambda line, rng: shapely.segmentize(shapely.LineString(line), 0.5),
    "parts": lambda line, rng: shapely.MultiLineString([line, line + 20, [line[0]] * 2]),
}


def _wedge(ring, corner):
    middle = ring[:-1].mean(axis=0)
    return np.array([ring[corner], middle, (ring[corner] + ring[corner + 1] + middle) / 3])


def awkward_case(seed):
    rng = np.random.default_rng(seed)
    topology = rng.choice(["coverage", "coverage", "coverage", "disjoint", "independent", "network"])
    if topology == "network":
        sound, flaws = layers.streets(12, 30, seed), LINE_FLAWS
    else:
        sound, flaws = layers.parcels(25, 30, seed) if seed % 2 else layers.blocks(5), POLYGON_FLAWS
    geometries = rng.choice(sound, rng.integers(1, len(sound) + 5), replace=seed % 5 == 0) if seed % 5 == 0 else sound
    geometries = geometries[(rng.random(len(geometries)) > 0.15) | (np.arange(len(geometries)) == 0)]
    for index in np.flatnonzero(rng.random(len(geometries)) < rng.choice([0.1, 0.5])):
        geometries[index] = rng.choice(list(flaws.values()))(shapely.get_coordinates(geometries[index]), rng)
    crs = rng.choice(["EPSG:4326", "EPSG:3857", "EPSG:25832"])
    layer = layers.Layer(geometries, crs=str(crs), reach_m=rng.choice([70, 76, 400]))
    return layer, str(topology), [None, 0.01, 0.5, 2, 8, 60, 1e5][rng.integers(7)]


@pytest.mark.parametrize("seed", range(40))
def test_awkward_geometry_is_released_whole(seed, tmp_path):
    layer, topology, sigma_m = awkward_case(seed)
    written = layer.release(tmp_path, sigma_m=sigma_m, topology=topology).written
    assert len(written) == len(layer.geometries)
    assert shapely.is_valid(written).all() and not shapely.has_z(written).any()
    assert ((shapely.length if topology == "network" else shapely.area)(written) > 0).all()
    to_degrees = Transformer.from_crs(layer.crs, "EPSG:4326", always_xy=True).transform
    extent = shapely.box(*layer.extent).buffer(1e-6 if sigma_m is None else 0)
    assert shapely.contains_xy(extent, *to_degrees(*shapely.get_coordinates(written).T)).all()
    if topology == "coverage":
        assert shapely.coverage_is_valid(written)
    if topology in ("coverage", "disjoint"):
        assert shapely.union_all(written).area == pytest.approx(shapely.area(written).sum(), rel=1e-6)
