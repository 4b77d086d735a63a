"""The graph of a shared-vertex structure, on layers small enough to count by hand."""

import numpy as np
import pytest
import shapely

from privgeo_tasks.geo import graph
from privgeo_tasks.geo.geometries import build, made_valid, take_apart, vertex_keys
from privgeo_tasks.geo.noding import noded
from privgeo_tasks.geo.structure import POLYGONS
from tests.support import layers


def test_two_squares_share_one_edge():
    shapes = layers.shapes_of(shapely.box([0, 1], 0, [1, 2], 1))
    edges = graph.edges_of(shapes.structure)
    (shared,) = np.flatnonzero(edges.uses == 2)
    assert len(edges.ends) == 7 and len(edges.boundary) == 6
    assert shapes.xy_m[edges.ends[shared]].tolist() == [[1, 0], [1, 1]]
    owners = graph.edge_owners(shapes.structure, edges)
    assert np.flatnonzero(owners[:, 0] != owners[:, 1]).tolist() == [shared]


def test_sharing_pairs_are_listed_once():
    things, owners = np.array([0, 0, 0, 1, 1, 2]), np.array([2, 0, 1, 1, 0, 3])
    assert np.column_stack(graph.sharing_pairs(things, owners)).tolist() == [[0, 1], [0, 2], [1, 2]]


def test_a_stack_makes_few_pairs_and_stays_connected():
    pairs = graph.sharing_pairs(np.zeros(1000, int), np.arange(1000))
    assert len(pairs[0]) <= 1000 * graph.MOST_PARTNERS and graph.components(1001, *pairs)[0] == 2


@pytest.mark.parametrize(("removed", "hole_count"), [([], 0), ([12], 1), ([6, 18], 2), ([6, 12], 2), (range(5, 10), 0)])
def test_holes_are_counted_even_where_they_touch(removed, hole_count):
    structure = layers.shapes_of(np.delete(layers.blocks(5), list(removed))).structure
    assert graph.max_hole_count(structure) == hole_count


def test_holes_that_touch_are_separate_cycles():
    structure = layers.shapes_of(np.delete(layers.blocks(5), [6, 12])).structure
    _, offsets = graph.boundary_cycles(graph.edges_of(structure))
    assert sorted(np.diff(offsets)) == [4, 4, 20]


def test_noding_adds_a_vertex_at_a_t_junction():
    shapes = layers.shapes_of(shapely.box([0, 0, 1], [0, 1, 1], [2, 1, 2], [1, 2, 2]))
    structure = noded(shapes.structure, shapes.xy_m)
    assert np.diff(structure.path_offsets).tolist() == [5, 4, 4]
    assert shapely.coverage_is_valid(build(structure, shapes.xy_m))


def test_parts_and_holes_survive_being_taken_apart():
    frame = shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2)
    polygons = np.array([shapely.multipolygons([shapely.box(5, 5, 6, 6), frame]), frame])
    assert shapely.equals_identical(build(*take_apart(polygons, POLYGONS)), polygons).all()


def test_a_bow_tie_keeps_both_halves_and_a_flat_polygon_nothing():
    bow_tie, flat = made_valid(shapely.polygons([[(0, 0), (2, 2), (2, 0), (0, 2)], [(0, 0), (1, 0), (2, 0), (3, 0)]]))
    assert bow_tie.is_valid and bow_tie.area == 2 and flat.is_empty


def test_vertex_keys_tell_positions_apart_but_not_signed_zeros():
    keys = vertex_keys(np.array([[0.0, 1], [-0.0, 1], [1, 0]]))
    assert keys[0] == keys[1] != keys[2]
