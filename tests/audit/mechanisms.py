"""Freezing the mechanisms that address their own noise. Each is a pure function with a test of its own."""

from collections import Counter

import numpy as np
from scipy import stats
from scipy.spatial import KDTree

from privgeo_tasks.confidential.mechanisms import displacement, domains, tree
from privgeo_tasks.geo.hilbert import END
from privgeo_tasks.measurements import lattice
from tests.audit.leaks import require


def freeze(run, patch):
    for module, name, freezer in (
        (tree, "grow_regions", _regions),
        (tree, "refine_cells", _cells),
        (displacement, "_displace", _vertices),
        (domains, "common_values", _values),
    ):
        patch.setattr(module, name, freezer(run, getattr(module, name)))


def _regions(run, grow_regions):
    def frozen(count, draw, scale, *limits):
        asked = run.latest
        regions = run.keep("regions", grow_regions(count, draw, scale, *limits))
        exact_counts = count(regions[:-1], np.diff(regions), 0)
        asked.require_own_noise(draw, scale)
        assert (regions[0], regions[-1]) == (0, END)
        # PrivTree's sensitivity is three for each record that comes or goes.
        run.check_change(asked, 3 * (exact_counts - run.keep("counts of regions", exact_counts)))
        return regions.copy()

    return frozen


def _cells(run, refine_cells):
    def frozen(exact_counts, regions, draw, scale, noisy_size, settle):
        def frozen_rule(rule):  # it is fitted to the first noisy counts, so it is part of the answer
            return settle(run.keep("split rule", rule))

        cells = refine_cells(exact_counts, regions, draw, scale, noisy_size, frozen_rule)
        run.latest.require_own_noise(draw, scale)
        run.check_change(run.latest, exact_counts - run.keep("counts of slots", exact_counts))
        return run.keep("cells", cells)

    return frozen


def _vertices(run, displace):
    """Neighbours number their vertices differently, so each is matched to the nearest: they lie far apart."""

    def frozen(curator, frame, structure, xy_m):
        noded, noisy_m, sigma_m = displace(curator, frame, structure, xy_m)
        asked, stretches = run.latest, np.zeros(noisy_m.size)
        for addresses, stretch, _ in asked.draws:
            stretches[addresses] = stretch
        noisy_steps = asked.question.exact + asked.drawn(noisy_m.size).reshape(-1, 2)
        require(np.array_equal(noisy_m, noisy_steps * lattice.step_m(curator.contract)), "too little noise: vertices")
        in_noise_units = asked.question.exact / stretches.reshape(-1, 2)
        vertex, owner = structure.owners()
        centres = [np.bincount(vertex, structure.feature_means(axis)[owner]) / np.bincount(vertex) for axis in xy_m.T]
        marks = np.column_stack([xy_m, *centres])  # features with noise of their own may have vertices at one spot
        marks_before, units_before, noisy_before = run.keep("vertices", (marks, in_noise_units, noisy_m))
        _, twins = KDTree(marks_before).query(marks)
        run.check_change(asked, in_noise_units - units_before[twins])
        return noded, noisy_before[twins], sigma_m

    return frozen


def _values(run, common_values):
    """Values that only one neighbour holds are what δ pays for, so they must be held by one unit at most."""

    def frozen(values, exact_counts, draw, threshold):
        asked, counts = run.latest, Counter(dict(zip(values.to_pylist(), exact_counts.tolist(), strict=True)))
        before, threshold_before = run.keep("counts of values", (counts, threshold))
        assert threshold == threshold_before
        kept = common_values(values, exact_counts, draw, threshold)
        asked.require_own_noise(draw, asked.noise.scale)
        most = run.job.contract.privacy.max_records
        chance = most * stats.norm.sf(threshold - most - 1, scale=asked.noise.scale)
        require(chance <= asked.question.measurement.delta, "threshold: a lone unit's value passes too often")
        lone = [counts[value] + before[value] for value in counts.keys() ^ before.keys()]
        require(sum(lone) <= max(most, 2), "sensitivity: one unit holds too many values")
        run.check_change(asked, np.array([counts[value] - before[value] for value in counts | before]))
        return list(run.keep("values", kept))

    return frozen
