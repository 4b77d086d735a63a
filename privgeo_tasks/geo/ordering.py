"""Put a structure in the one order that its vertex ids define.

Sources often list rows, parts and rings by position, and start or turn a ring by its true shape. Once vertices are
numbered by noisy position, this order leaves no trace of any of that.
"""

from dataclasses import replace

import numpy as np

from privgeo_tasks.common.arrays import Indices
from privgeo_tasks.common.ragged import inverse, offsets_of, place_in_run, run_of_each, scramble, take_runs
from privgeo_tasks.geo.structure import LINES, POLYGONS, Structure


def in_standard_order(structure: Structure, keep_direction: bool = False) -> tuple[Structure, Indices]:
    """Return the reordered structure, and which feature now stands in each place. Features that tie are identical."""
    ids, path_offsets = structure.vertex_ids, structure.path_offsets
    if structure.is_points:
        return replace(structure, vertex_ids=np.arange(len(ids))), inverse(ids)
    if structure.dimension == POLYGONS or (structure.dimension == LINES and not keep_direction):
        ids = _standard_paths(structure)

    # Each level is ordered by its least vertex, then by a hash of all that it holds.
    least = np.minimum.reduceat(ids, path_offsets[:-1])
    digest = np.add.reduceat(scramble(scramble(ids).view(np.int64) + place_in_run(path_offsets)), path_offsets[:-1])
    is_hole = place_in_run(structure.part_offsets) > 0
    paths = _sorted_within(structure.part_offsets, digest.view(np.int64), np.where(is_hole, least, -1))
    least, digest = _combined(structure.part_offsets, least, digest.view(np.int64) + is_hole)
    parts = _sorted_within(structure.feature_offsets, digest.view(np.int64), least)
    least, digest = _combined(structure.feature_offsets, least, digest.view(np.int64))
    features = np.lexsort((digest, least))

    taken, feature_offsets = take_runs(structure.feature_offsets, features)
    taken, part_offsets = take_runs(structure.part_offsets, parts[taken])
    taken, path_offsets = take_runs(path_offsets, paths[taken])
    return Structure(structure.dimension, ids[taken], path_offsets, part_offsets, feature_offsets), features


def _sorted_within(offsets: Indices, digest: Indices, least: Indices) -> Indices:
    """The order that sorts each run's items by least vertex, then by hash."""
    order, run_of = np.arange(len(least)), run_of_each(offsets)
    several = np.flatnonzero(np.diff(offsets)[run_of] > 1)
    order[several] = several[np.lexsort((digest[several], least[several], run_of[several]))]
    return order


def _combined(offsets: Indices, least: Indices, digest: Indices) -> tuple[Indices, Indices]:
    """The least vertex of each run, and a hash of its items that does not depend on their order."""
    return np.minimum.reduceat(least, offsets[:-1]), np.add.reduceat(scramble(digest).view(np.int64), offsets[:-1])


def _standard_paths(structure: Structure) -> Indices:
    """The vertex ids, with each path started and directed so that its list of ids is the least."""
    ids, offsets = structure.vertex_ids, structure.path_offsets
    firsts, lengths, path_of = offsets[:-1], np.diff(offsets), run_of_each(offsets)
    if structure.dimension == POLYGONS:
        at_least = np.flatnonzero(ids == np.minimum.reduceat(ids, firsts)[path_of])
        repeats = np.bincount(path_of[at_least])
        start = at_least[offsets_of(repeats)[:-1]] - firsts
        ahead, behind = ids[firsts + (start + 1) % lengths], ids[firsts + (start - 1) % lengths]
        undecided = (ahead == behind) | (repeats > 1)
    else:
        ahead, behind = ids[firsts], ids[offsets[1:] - 1]
        start = np.where(behind < ahead, lengths - 1, 0)
        undecided = ahead == behind
    step = np.where(behind < ahead, -1, 1)
    turned: Indices = ids[firsts[path_of] + (start[path_of] + step[path_of] * place_in_run(offsets)) % lengths[path_of]]

    uses = np.bincount(ids)
    for path in np.flatnonzero(undecided):
        items = slice(offsets[path], offsets[path + 1])
        listed = ids[items].tolist()
        if structure.dimension != LINES:
            turned[items] = _least_rotation(listed, min(listed))
        else:  # a loop, which ends at a junction if it has one
            junctions = [vertex for vertex in listed if uses[vertex] > 1 + (vertex == listed[0])]
            loop = _least_rotation(listed[:-1], min(junctions or listed))
            turned[items] = [*loop, loop[0]]
    return turned


def _least_rotation(ring: list[int], start: int) -> list[int]:
    """The least listing of a ring that begins at `start`, in either direction."""
    return min(way[at:] + way[:at] for way in (ring, ring[::-1]) for at, vertex in enumerate(way) if vertex == start)
