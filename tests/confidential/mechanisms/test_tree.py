"""The guarantees of the two location mechanisms, by exact enumeration of what the real code can output."""

import bisect
import itertools
import math
from functools import partial

import numpy as np
import pytest
from scipy.stats import dlaplace

from privgeo_tasks.confidential.mechanisms import tree
from privgeo_tasks.geo.hilbert import END, HilbertCurve
from privgeo_tasks.measurements.cells import SplitRule

CURVE = HilbertCurve(0, 0, 1000)
DEPTH = 4
FORCE = 10**6


def grow(slot_counts, draw, scale, threshold=0):
    keys = np.repeat(np.arange(len(slot_counts)) * (END // len(slot_counts)), slot_counts)
    count = partial(tree.count_slots, lambda look: [look(*CURVE.positions(keys))], CURVE)
    return tree.grow_regions(count, draw, scale, threshold, DEPTH)


def halving_chances(slot_counts, scale, threshold):
    """For each node, from the least noise at which the real code halves it once all the others are halved."""

    def halves(node, noise):
        edges = grow(slot_counts, lambda nodes: np.where(nodes == node, noise, FORCE), scale, threshold)
        return len(edges) == 2**DEPTH + 1

    noises = range(-256, 256)
    least = [noises[bisect.bisect(noises, False, key=partial(halves, node))] for node in range(1, 2**DEPTH)]
    below = np.array(least) - 1
    return dlaplace.logcdf(-below - 1, 1 / scale), dlaplace.logcdf(below, 1 / scale)


def log_chances_of_shapes(halve, stop, node=1):
    if node >= 2**DEPTH:
        return np.zeros(1)
    left, right = (log_chances_of_shapes(halve, stop, child) for child in (2 * node, 2 * node + 1))
    return np.append(stop[node - 1], halve[node - 1] + np.add.outer(left, right))


def tree_loss(slot_counts, added, scale, threshold=0):
    before, after = (
        log_chances_of_shapes(*halving_chances(counts, scale, threshold))
        for counts in (slot_counts, slot_counts + added)
    )
    assert len(before) == 677
    assert np.exp(before).sum() == pytest.approx(1)
    return np.abs(after - before).max()


@pytest.mark.parametrize(("epsilon", "max_records"), [(1, 1), (0.4, 1), (5, 1), (1, 3)])
def test_no_shape_of_the_tree_is_more_than_epsilon_likelier(epsilon, max_records):
    scale = tree.TREE_SENSITIVITY * max_records / epsilon
    bias, rng = math.ceil(scale * math.log(2)), np.random.default_rng(0)
    first = np.eye(8, dtype=int)[0]
    # The worst records lie at one spot, with scores that step down to the floor along their path.
    losses = [tree_loss(count * first, max_records * first, scale) for count in (0, bias, 2 * bias - 1, 2 * bias)]
    for threshold in (0, 3):
        added = rng.multinomial(max_records, np.full(8, 1 / 8))
        losses.append(tree_loss(rng.integers(bias + 1, size=8), added, scale, threshold))
    assert epsilon / 2 < max(losses) <= epsilon


def test_the_enumeration_catches_a_tree_with_a_plain_histograms_noise():
    first = np.eye(8, dtype=int)[0]
    assert tree_loss(2 * first, first, scale=1) > 1.5


def test_the_number_of_passes_changes_nothing(monkeypatch):
    def draw(nodes):
        return nodes * 7919 % 5 - 2

    counts = np.array([9, 0, 3, 14, 0, 0, 1, 30])
    in_one_pass = grow(counts, draw, scale=2)
    monkeypatch.setattr(tree, "PASS_SLOTS", 2)
    assert np.array_equal(grow(counts, draw, scale=2), in_one_pass)
    assert len(in_one_pass) > 5


POOL, REACH, SCALE = 4, 7, 1.0
DRAWS = np.array(list(itertools.product(range(-REACH, REACH + 1), repeat=POOL)))


def transcript_chances(slot_counts, monkeypatch):
    """Every pool of draws is a region of its own. A transcript is all that the rule saw of it, and the result."""
    seen = []

    def splits(self, noisy_counts, widths, draws):
        seen.append((np.cumsum(widths) - widths, noisy_counts))
        return noisy_counts > 2

    monkeypatch.setattr(SplitRule, "splits", splits)
    regions = np.arange(len(DRAWS) + 1) * POOL
    cells = tree.refine_cells(np.tile(slot_counts, (len(DRAWS), 1)), regions, DRAWS.ravel().take, SCALE, 0)
    rounds = np.full((len(seen) + 1, len(DRAWS) * POOL), 99, np.int8)
    for shown, (starts, noisy_counts) in zip(rounds, [*seen, (cells.edges[:-1], cells.noisy_counts)], strict=True):
        shown[starts] = noisy_counts
    transcripts = rounds.reshape(len(rounds), -1, POOL).swapaxes(0, 1).reshape(len(DRAWS), -1)
    chances, reaches = {}, {}
    for transcript, chance, reach in zip(
        map(bytes, transcripts), dlaplace.pmf(DRAWS, 1 / SCALE).prod(axis=1), abs(DRAWS).max(axis=1), strict=True
    ):
        chances[transcript] = chances.get(transcript, 0) + chance
        reaches[transcript] = min(reaches.get(transcript, REACH), reach)
    return chances, {transcript for transcript, reach in reaches.items() if reach <= REACH - 3}


@pytest.mark.parametrize(
    ("slot_counts", "added"),
    [
        ([0, 0, 0, 0], [0, 0, 0, 1]),
        ([2, 0, 0, 0], [1, 0, 0, 0]),
        ([1, 2, 0, 3], [0, 0, 1, 0]),
        ([0, 1, 1, 0], [1, 0, 0, 2]),
    ],
)
def test_choosing_cells_costs_no_more_than_counting_them(slot_counts, added, monkeypatch):
    before, central_before = transcript_chances(np.array(slot_counts), monkeypatch)
    after, central_after = transcript_chances(np.add(slot_counts, added), monkeypatch)
    # Nearer the end of the enumerated draws, a transcript's counterpart is cut off.
    losses = [abs(math.log(before[transcript] / after[transcript])) for transcript in central_before | central_after]
    assert len(losses) > 1000
    assert max(losses) == pytest.approx(sum(added) / SCALE)
