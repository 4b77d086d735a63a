"""Layers whose rows are cases, trips or visits on repeated geometry are told from ordinary layers."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shapely
from pyproj import CRS

from privgeo_tasks.common import partitions
from privgeo_tasks.confidential.ingest import features, repeated_geometry
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.confidential.stored_features import to_columns
from privgeo_tasks.contract import parse_contract
from privgeo_tasks.geo.frame import Frame
from tests.support import layers

KEY = "accept.repeated_geometry: true"
ACCEPTED = {"accept": {"repeated_geometry": True}}

rng = np.random.default_rng(0)
TRACTS = layers.parcels(100, 400)
HOMES = rng.uniform(-2000, 2000, (5000, 2))
TRIPS = HOMES[np.array([rng.choice(12, 2, replace=False) for _ in range(600)])]
PAIRS = HOMES[:400].reshape(-1, 2, 2)
FOOTPRINTS = layers.blocks(80, gap_m=15)
TRIANGLES = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(shapely.centroid(layers.blocks(12)))))

REPEATED = {
    "cases on their tracts": rng.choice(TRACTS, 1000),
    "hardly more cases than tracts": rng.choice(TRACTS, 120),
    "tracts drawn again another way": [*TRACTS, *shapely.reverse(shapely.segmentize(TRACTS, 50))],
    "trips between stations": shapely.linestrings(TRIPS),
    "trips with satellite error": shapely.linestrings(TRIPS + rng.normal(0, 5, TRIPS.shape)),
    "there and back": shapely.linestrings([*PAIRS, *PAIRS[:, ::-1]]),
    "visits to one home": shapely.points([*HOMES, *[HOMES[0]] * 300]),
    "visits with satellite error": shapely.points([*HOMES, *rng.normal(HOMES[0], 15, (300, 2))]),
    "ten visits to every home": shapely.points(rng.normal(np.repeat(HOMES[:200], 10, axis=0), 4)),
    "flats on one footprint": [*FOOTPRINTS, *[FOOTPRINTS[0]] * 1000],
}
ORDINARY = {
    "a few duplicates": [*TRACTS, *TRACTS[:8]],
    "houses that sold twice": shapely.points([*HOMES, *HOMES[:500]]),
    "a dense town": shapely.points(rng.normal(0, 300, (50_000, 2))),
    "triangles in pairs": TRIANGLES,
    "narrow strips": shapely.box(np.arange(200) * 2, 0, np.arange(1, 201) * 2, 1500),
    "streets": layers.streets(),
    "trips between homes": shapely.linestrings(HOMES.reshape(-1, 2, 2)),
    "groups of points": shapely.multipoints(HOMES.reshape(-1, 50, 2)),
}


@pytest.fixture
def causes(tmp_path):
    def found(geometries, changes=None, **method):
        layer = layers.Layer(np.array(geometries))
        contract = parse_contract(layer.declared(changes, **method), Path())
        for part, half in enumerate(np.array_split(layer.stored(), 2)):
            structure, xy = features.from_wkb(pa.array(shapely.to_wkb(half)), Counter())
            partitions.write(partitions.path_of(tmp_path, part), to_columns(structure, xy))
        return repeated_geometry.causes(contract, Frame.build(contract, CRS(layer.crs)), Snapshot(tmp_path, 2, {}))

    return found


@pytest.mark.parametrize("sigma_m", [None, 10])
@pytest.mark.parametrize("name", REPEATED)
def test_repeated_geometry_is_a_cause_unless_it_is_accepted(name, sigma_m, causes):
    (cause,) = causes(REPEATED[name], sigma_m=sigma_m)
    assert all(words in cause for words in ("repeat another's geometry", "synthesize", "areas", "privacy.unit", KEY))
    assert causes(REPEATED[name], ACCEPTED, sigma_m=sigma_m) == []


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_layer_gives_no_cause(name, causes):
    assert causes(ORDINARY[name], sigma_m=10) == []


@pytest.mark.parametrize("topology", ["disjoint", "coverage"])
def test_stacked_footprints_cannot_be_accepted_where_none_may_overlap(topology, causes):
    (cause,) = causes(REPEATED["flats on one footprint"], ACCEPTED, topology=topology)
    assert "Dissolve" in cause and "accept" not in cause


def test_many_trips_from_one_home_are_a_cause_only_where_each_has_its_own_noise(causes):
    trips = shapely.linestrings([(HOMES[0], end) for end in HOMES[1:300]])
    (cause,) = causes(trips, sigma_m=10)
    assert "end at one spot" in cause and KEY in cause
    assert causes(trips, sigma_m=10, topology="network") == causes(trips) == []
