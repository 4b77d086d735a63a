"""Making drawn rows agree with published tables, cell for cell where the tables allow it.

A row in a cell that has too many takes all the attributes of a nearby row whose values are wanted. It keeps its place,
and since whole rows are copied, every rule still holds and the links between columns survive.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from privgeo_tasks.common.arrays import Floats, Indices, Integers
from privgeo_tasks.common.ragged import scramble
from privgeo_tasks.measurements.count_tables import CountTable

Target = tuple[CountTable, Integers]  # a table, and its published counts

ROUNDS = 3  # only the first may take a row that upsets another table


def donors(
    values: Mapping[str, Floats], targets: Sequence[Target], areas: Collection[str], rng: np.random.Generator
) -> Indices:
    """Return, for each row, the row whose attributes it should have. Most keep their own.

    `values` has every table's keys, for rows in the curve's order. Where tables contradict each other, as noisy ones
    may, the one with fewer cells wins.
    """
    positions = {key: table.positions(key, values[key]) for table, _ in targets for key in table.keys}
    chosen = np.arange(len(next(iter(positions.values()))))
    for attempt in range(ROUNDS if len(targets) > 1 else 1):
        for table, counts in sorted(targets, key=lambda target: -target[1].size):
            fixed, free = ([key for key in table.keys if (key in areas) == is_area] for is_area in (True, False))
            group, cell = (_cells(table, keys, positions) for keys in (fixed, free))
            wanted = counts.transpose([table.keys.index(key) for key in fixed + free])
            movers, goals = _moves(group, cell, wanted.reshape(np.prod(wanted.shape[: len(fixed)], dtype=int), -1), rng)

            others = np.zeros_like(cell)  # a hash of the other tables' columns, which a move should leave as they are
            for key in sorted(positions.keys() - {*table.keys, *areas}):
                others = scramble(others + positions[key]).view(np.int64)
            found = _nearest(others + cell, movers, others[movers] + goals)
            if attempt == 0 and (found < 0).any():
                found = np.where(found < 0, _nearest(cell, movers, goals), found)
            for column in (chosen, *(each for key, each in positions.items() if key not in areas)):
                column[movers[found >= 0]] = column[found[found >= 0]]
    return chosen


def _cells(table: CountTable, keys: Sequence[str], positions: Mapping[str, Indices]) -> Indices:
    """Number each row's combination of some of a table's keys."""
    cells = np.zeros_like(positions[table.keys[0]])
    for key in keys:
        cells = cells * table.shape[table.keys.index(key)] + positions[key]
    return cells


def _moves(group: Indices, cell: Indices, wanted: Integers, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Pair rows of cells that have too many with cells of the same group that have too few. Return both."""
    width, flat = wanted.shape[1], group * wanted.shape[1] + cell
    excess = np.bincount(flat, minlength=wanted.size) - wanted.ravel()
    crowded = rng.permutation(np.flatnonzero(excess[flat] > 0))
    spare = rng.permutation(crowded[_ranks(flat[crowded]) < excess[flat[crowded]]])
    vacant = rng.permutation(np.repeat(np.arange(wanted.size), np.maximum(-excess, 0)))
    turns = [groups + len(wanted) * _ranks(groups) for groups in (group[spare], vacant // width)]
    _, movers, goals = np.intersect1d(turns[0], turns[1], assume_unique=True, return_indices=True)
    return spare[movers], vacant[goals] % width


def _ranks(groups: Indices) -> Indices:
    """How many earlier items are in each item's group."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty_like(groups)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _nearest(kinds: Integers, rows: Indices, wanted: Integers) -> Indices:
    """For each of `rows`, return a row of the wanted kind that is near it in order, or -1 if there is none."""
    needed = np.unique(wanted)
    offered = np.flatnonzero(np.isin(kinds, needed))
    if not len(offered):
        return np.full(len(rows), -1)
    keys = np.sort(np.searchsorted(needed, kinds[offered]) * len(kinds) + offered)
    firsts = np.searchsorted(needed, wanted) * len(kinds)
    starts, ends = np.searchsorted(keys, firsts), np.searchsorted(keys, firsts + len(kinds))
    # Rows that want one kind at one place take different donors, so that no row is copied many times.
    places = np.searchsorted(keys, firsts + rows)
    places = starts + (places + _ranks(places) - starts) % np.maximum(ends - starts, 1)
    return np.where(ends > starts, keys.take(places, mode="clip") % len(kinds), -1)
