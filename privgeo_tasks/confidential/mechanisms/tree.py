"""Where the records are: PrivTree finds coarse regions, and pooled noise refines and counts their cells.

Both take neighbours that differ by one privacy unit, which has at most m records.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common import parallel
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.common.ragged import run_of_each, take_runs
from privgeo_tasks.confidential.curator import Curator, Question
from privgeo_tasks.confidential.mechanisms.locations import OWN, Location
from privgeo_tasks.geo.hilbert import END, KEY_BITS, HilbertCurve
from privgeo_tasks.measurements import cells
from privgeo_tasks.measurements.cells import NoisyCells, NoisySize, SplitRule
from privgeo_tasks.privacy.measurement import Measurement

Scan = Callable[[Callable[[Floats, Floats], Integers]], Iterable[Integers]]  # as `Location.scan`
Count = Callable[[Integers, Integers, int], Integers]  # `count_slots`, given its records and curve
Draw = Callable[[Integers], Integers]  # discrete Laplace noise, by address

TREE_SENSITIVITY = 3  # for each record
PASS_SLOTS = 1 << 18  # counted in one pass while the tree grows
DRAW_CHUNK = 1 << 16


def measure_size(curator: Curator) -> NoisySize:
    """The number of records, by the Laplace mechanism."""
    measurement = Measurement("size", "size", 1, curator.count_sensitivity("size"))
    (exact_size,) = curator.total(_size_of, {})
    (noisy_size,) = curator.answer([Question(measurement, exact_size)])
    return NoisySize(int(noisy_size[0]), curator.scale(measurement))


def measure_regions(curator: Curator, curve: HilbertCurve, size: NoisySize, location: Location = OWN) -> Integers:
    """The edges of coarse regions of the curve, which are small where records are dense. See `grow_regions`."""
    measurement = location.measurement(curator, "tree", TREE_SENSITIVITY)
    limits = cells.region_threshold(size.count), curve.greatest_depth - cells.POOL_HALVINGS
    # Which nodes are counted depends on the noise, so the records' own fingerprint stands for the exact input.
    (noise,) = curator.noise([Question(measurement, np.empty(0, np.int64), _as_asked(curve, repr(limits)))])
    count = partial(count_slots, partial(location.scan, curator), curve)
    return grow_regions(count, noise.at, noise.scale, *limits)


def measure_cells(
    curator: Curator,
    curve: HilbertCurve,
    size: NoisySize,
    regions: Integers,
    location: Location = OWN,
    portion: float = 1,
) -> NoisyCells:
    """The regions cut into cells, with their noisy counts, for a portion of their budget. See `refine_cells`."""
    measurement = location.measurement(curator, "cells")
    measurement = replace(measurement, portion=measurement.portion * portion)
    halvings = cells.pool_halvings(len(regions) - 1)
    exact_counts = count_slots(partial(location.scan, curator), curve, regions[:-1], np.diff(regions), halvings)
    asked = _as_asked(curve, f"NoisySize(count={size.count!r}, scale={size.scale!r})")
    (noise,) = curator.noise([Question(measurement, exact_counts, asked.encode() + regions.tobytes())])
    settle = partial(curator.choose_once, f"{location.prefix}split rule")
    return refine_cells(exact_counts, regions, noise.at, noise.scale, size.count, settle)


def count_slots(scan: Scan, curve: HilbertCurve, starts: Integers, widths: Integers, halvings: int) -> Integers:
    """Exact counts: a row for each of the ascending, disjoint cells, cut into 2^halvings equal slots."""
    exact_counts = np.zeros(len(starts) << halvings, np.int64)  # too large to make once for each partition
    for slots in scan(partial(_slots_of, curve, starts, widths, halvings)):
        np.add.at(exact_counts, slots, 1)
    return exact_counts.reshape(len(starts), -1)


def grow_regions(count: Count, draw: Draw, scale: float, threshold: int, greatest_depth: int) -> Integers:
    """The edges of PrivTree's leaves (Zhang, Xiao and Xie 2016), which is ε-DP at scale λ = 3m/ε.

    A node is halved when max(-b, count - threshold - depth × b) + noise > 0, with b = ⌈λ ln 2⌉. One more record
    raises that score by at most 1, on one path only. Its leaf's chance of stopping falls by at most e^(1/λ). The
    scores that rise are -b or more, and b or more apart. Each raises a chance of halving by at most e^(1/λ), and a
    score of kb or more by at most e^(2^-k / λ). The exponents sum to (1 + 1 + 1/2 + 1/4 + ...) / λ = 3/λ.
    """
    bias = math.ceil(scale * math.log(2))
    starts, leaves, depth = np.zeros(1, np.int64), [np.array([END])], 0
    while len(starts) and depth < greatest_depth:
        # One pass over the records counts several levels.
        halvings = int(np.clip(math.log2(PASS_SLOTS / len(starts)), 0, greatest_depth - 1 - depth))
        exact_counts = count(starts, np.full_like(starts, END >> depth), halvings)
        for below in reversed(range(halvings + 1)):
            exact_counts = exact_counts.reshape(len(starts), 1 << below)
            scores = np.maximum(-bias, exact_counts.sum(axis=1) - threshold - depth * bias)
            halved = scores + draw((END + starts) >> (KEY_BITS - depth)) > 0  # nodes are numbered as in a heap
            leaves.append(starts[~halved])
            depth += 1
            starts, exact_counts = np.add.outer(starts[halved], [0, END >> depth]).ravel(), exact_counts[halved]
    return np.sort(np.concatenate([*leaves, starts]))


def refine_cells(
    exact_counts: Integers,
    regions: Integers,
    draw: Draw,
    scale: float,
    noisy_size: int,
    settle: Callable[[SplitRule], SplitRule] = lambda rule: rule,
) -> NoisyCells:
    """Choose the cells and count them, for the price of counting alone: ε-DP at scale λ = m/ε.

    Each region starts with a pool of independent draws, one for each of its slots. In every round a cell shows its
    count plus the sum of its pool. On the strength of that it is either halved, and each half takes half the pool,
    or it stays whole and discards half the pool. The rounds end when every cell has one draw left.

    Fix all that was shown. That fixes the final cells, the one draw that each kept, and the blocks of draws that were
    discarded. Each figure shown is a sum of final noisy counts and discarded blocks, and those can be recovered from
    the figures. The draws are disjoint, so the probability is Π P(draw = noisy count - exact count) over the final
    cells, times Π P(block = its sum), in which no record has a part. That is the likelihood of a plain Laplace
    histogram on those cells, whose counts one unit changes by at most m in all.

    That holds for one set of cells, so `settle` gives a retry the rule that the first try used.
    """
    region_count, pool = exact_counts.shape
    counted, drawn = _running_total(exact_counts.ravel()), _running_total(_draw_all(draw, exact_counts.size))
    first_slot = first_draw = np.arange(region_count) * pool
    slots, widths = np.full(region_count, pool), np.diff(regions)

    def shown() -> Integers:
        noise = drawn[first_draw + pool] - drawn[first_draw]
        noisy_counts: Integers = counted[first_slot + slots] - counted[first_slot] + noise
        return noisy_counts

    rule = settle(SplitRule.fit(shown(), widths, scale, noisy_size))
    while pool > 1:
        halved = rule.splits(shown(), widths, pool)
        pool //= 2
        parent = np.repeat(np.arange(len(halved)), 1 + halved)
        second = np.diff(parent, prepend=-1) == 0
        slots, widths = (slots >> halved)[parent], (widths >> halved)[parent]
        first_slot, first_draw = first_slot[parent] + second * slots, first_draw[parent] + second * pool
    return NoisyCells(_running_total(widths), shown(), scale)


def _as_asked(curve: HilbertCurve, details: str) -> str:
    """A question's parameters as text. Fingerprints in ledgers are made from it, so it must never change."""
    return f"(Curve(west_m={curve.west_m!r}, south_m={curve.south_m!r}, side_m={curve.side_m!r}), {details})"


def _slots_of(
    curve: HilbertCurve, starts: Integers, widths: Integers, halvings: int, x_m: Floats, y_m: Floats
) -> Integers:
    """The slot of each point that lies in one of the cells, in ascending order."""
    keys = np.sort(curve.keys(x_m, y_m))  # so that each cell's keys are one run
    cells_and_gaps = np.searchsorted(keys, np.column_stack([starts, starts + widths]).ravel())
    inside, offsets = take_runs(cells_and_gaps, 2 * np.arange(len(starts)))
    cell = run_of_each(offsets)
    slot: Integers = (keys.take(inside) - starts.take(cell)) // (widths >> halvings).take(cell)
    return (cell << halvings) + slot


def _size_of(records: Records) -> list[Integers]:
    return [np.array([len(records)])]


def _draw_all(draw: Draw, count: int) -> Integers:
    chunks = (np.arange(at, min(at + DRAW_CHUNK, count)) for at in range(0, count, DRAW_CHUNK))
    return np.concatenate(list(parallel.each_here(draw, chunks)))


def _running_total(values: Integers) -> Integers:
    totals = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=totals[1:])  # `include_initial` would copy millions of slots once more
    return totals
