"""The graph of a shared-vertex structure: its edges, neighbours, connected components and boundary."""

from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Indices
from privgeo_tasks.common.ragged import distinct_pairs, offsets_of, place_in_run, run_of_each
from privgeo_tasks.geo.structure import Structure

MOST_PARTNERS = 32  # at one vertex; a stack of a thousand flats would otherwise make half a million pairs


@dataclass(frozen=True)
class Edges:
    """The distinct edges of a structure. A step is one path's use of an edge."""

    ends: Indices
    """The two vertices of each distinct edge, the lesser first."""
    of_step: Indices
    """The edge that each step of each path runs along."""
    path_of_step: Indices
    """The path that each step belongs to."""

    @property
    def uses(self) -> Indices:
        """How many steps run along each edge."""
        return np.bincount(self.of_step, minlength=len(self.ends))

    @property
    def boundary(self) -> Indices:
        """The two vertices of each edge that has a polygon on one side only."""
        return np.asarray(self.ends[self.uses % 2 == 1])


def edges_of(structure: Structure) -> Edges:
    starts, ends = structure.steps()
    first, second = structure.vertex_ids[starts], structure.vertex_ids[ends]
    base = int(structure.vertex_ids.max()) + 1
    keys, of_step = np.unique(np.minimum(first, second) * base + np.maximum(first, second), return_inverse=True)
    return Edges(np.column_stack(np.divmod(keys, base)), of_step, run_of_each(structure.path_offsets)[starts])


def edge_owners(structure: Structure, edges: Edges) -> Indices:
    """For each edge of a layer of polygons, two features that have it. On the boundary they are one and the same."""
    owners, feature_of_step = np.empty_like(edges.ends), run_of_each(structure.vertex_offsets)
    owners[edges.of_step, 0] = feature_of_step
    owners[edges.of_step[::-1], 1] = feature_of_step[::-1]
    return owners


def sharing_pairs(things: Indices, owners: Indices) -> tuple[Indices, Indices]:
    """Each pair of owners that have a thing in common, once, the lesser first."""
    things, owners = distinct_pairs(things, owners)
    earlier = np.minimum(place_in_run(offsets_of(np.bincount(things))), MOST_PARTNERS)
    later = np.repeat(np.arange(len(things)), earlier)
    return distinct_pairs(owners[later - 1 - place_in_run(offsets_of(earlier))], owners[later])


def components(node_count: int, first: Indices, second: Indices) -> tuple[int, Indices]:
    """The number of connected components of an undirected graph, and each node's component."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(node_count, node_count))
    count, labels = connected_components(links, directed=False)
    return int(count), labels.astype(np.int64)


def part_components(structure: Structure) -> Indices:
    """A label for each vertex, which is the same throughout polygons that touch."""
    vertex_offsets = structure.path_offsets[structure.part_offsets]
    first_of_part = structure.vertex_ids[vertex_offsets[run_of_each(vertex_offsets)]]
    return components(int(structure.vertex_ids.max()) + 1, structure.vertex_ids, first_of_part)[1]


def max_hole_count(structure: Structure) -> int:
    """How many holes the polygons can enclose: their boundary's independent cycles, less each component's exterior."""
    vertices, boundary = np.unique(edges_of(structure).boundary, return_inverse=True)
    cycles = len(boundary) - len(vertices) + components(len(vertices), *boundary.reshape(-1, 2).T)[0]
    return cycles - len(np.unique(part_components(structure)[vertices]))


def boundary_cycles(edges: Edges) -> tuple[Indices, Indices]:
    """Split the polygons' boundary into simple cycles, and return their vertex ids and offsets.

    A walk sheds a cycle whenever it meets itself, so a hole that touches another at a vertex is still its own cycle.
    """
    unwalked: dict[int, list[int]] = {}
    for first, second in edges.boundary.tolist():
        unwalked.setdefault(first, []).append(second)
        unwalked.setdefault(second, []).append(first)
    vertex_ids: list[int] = []
    offsets = [0]
    for start in unwalked:
        walk, place = [start], {start: 0}
        while unwalked[walk[-1]]:
            vertex = unwalked[walk[-1]].pop()
            unwalked[vertex].remove(walk[-1])
            if vertex in place:
                vertex_ids += walk[place[vertex] :]
                offsets.append(len(vertex_ids))
                while walk[-1] != vertex:
                    del place[walk.pop()]
            else:
                place[vertex] = len(walk)
                walk.append(vertex)
    return np.array(vertex_ids, dtype=np.int64), np.array(offsets, dtype=np.int64)
