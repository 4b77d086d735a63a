"""Ragged arrays: one flat array, and offsets that cut it into runs."""

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats, Indices, Mask


def offsets_of(lengths: Indices) -> Indices:
    """Where each run of these lengths starts, followed by where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def run_of_each(offsets: Indices) -> Indices:
    """The run that each item of the flat array is in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def place_in_run(offsets: Indices) -> Indices:
    """Each item's index within its own run."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def take_runs(offsets: Indices, runs: Indices) -> tuple[Indices, Indices]:
    """The items of the given runs, in that order, and their new offsets."""
    lengths = offsets[runs + 1] - offsets[runs]
    taken = offsets_of(lengths)
    return np.repeat(offsets[runs], lengths) + place_in_run(taken), taken


def keep_items(offsets: Indices, kept: Mask) -> Indices:
    """The offsets of the same runs once only the `kept` items are left."""
    return offsets_of(kept.astype(np.int64))[offsets]


def next_in_cycle(offsets: Indices) -> Indices:
    """The item after each item, where a run's last is followed by its first. No run may be empty."""
    following = np.arange(1, offsets[-1] + 1)
    following[offsets[1:] - 1] = offsets[:-1]
    return following


def scramble(values: Indices) -> NDArray[np.uint64]:
    """A fixed, public hash of integers (the SplitMix64 finaliser), to break ties without favouring a direction."""
    bits = values.astype(np.uint64)  # a copy, which is changed in place to spare time
    bits += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def distinct_pairs(first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """Each (first, second) once, sorted."""
    base = int(second.max(initial=0)) + 1
    keys = np.sort(first * base + second)
    return np.divmod(keys[np.diff(keys, prepend=-1) != 0], base)


def greatest_of_each(groups: Indices, values: Floats) -> Indices:
    """For each group that occurs, in order, the first of its items with the greatest value."""
    greatest_first = np.argsort(-values, kind="stable")
    return greatest_first[np.unique(groups[greatest_first], return_index=True)[1]]


def inverse(permutation: Indices) -> Indices:
    """The permutation that undoes this one."""
    places = np.empty_like(permutation)
    places[permutation] = np.arange(len(permutation))
    return places


def sum_by(groups: Indices, amounts: Floats, group_count: int) -> Floats:
    """The sum of the amounts in each group."""
    return np.bincount(groups, amounts, group_count).astype(np.float64, copy=False)
