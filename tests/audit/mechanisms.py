"""Freezing the mechanisms that address their own noise. Each is a pure function with a test of its own."""

from collections import Counter

import numpy as np
from scipy.spatial import KDTree

from privgeo_tasks.confidential import displacement, domains, tree
from privgeo_tasks.measurements.curve import END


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
        assert (regions[0], regions[-1], scale) == (0, END, asked.noise.scale)
        # PrivTree's sensitivity is three for each record that comes or goes.
        run.check_change(asked, 3 * (exact_counts - run.keep("counts of regions", exact_counts)))
        return regions.copy()

    return frozen


def _cells(run, refine_cells):
    def frozen(exact_counts, *public):
        run.check_change(run.latest, exact_counts - run.keep("counts of slots", exact_counts))
        return run.keep("cells", refine_cells(exact_counts, *public))

    return frozen


def _vertices(run, displace):
    """Neighbours number their vertices differently, so each is matched to the nearest: they lie far apart."""

    def frozen(curator, frame, structure, xy_m):
        noisy_m, sigma_m = displace(curator, frame, structure, xy_m)
        asked, stretches = run.latest, np.zeros(noisy_m.size)
        for addresses, stretch, _ in asked.draws:
            stretches[addresses] = stretch
        in_noise_units = asked.question.exact / stretches.reshape(-1, 2)
        xy_before, units_before, noisy_before = run.keep("vertices", (xy_m, in_noise_units, noisy_m))
        _, twins = KDTree(xy_before).query(xy_m)
        run.check_change(asked, in_noise_units - units_before[twins])
        return noisy_before[twins], sigma_m

    return frozen


def _values(run, common_values):
    """Values that only one neighbour holds are what δ pays for, so they must be held by one unit at most."""

    def frozen(values, exact_counts, draw, threshold):
        asked, counts = run.latest, Counter(dict(zip(values.to_pylist(), exact_counts.tolist(), strict=True)))
        before, threshold_before = run.keep("counts of values", (counts, threshold))
        assert threshold == threshold_before
        assert asked.question.measurement.delta > 0
        run.check_change(asked, np.array([counts[value] - before[value] for value in counts | before]))
        return list(run.keep("values", common_values(values, exact_counts, draw, threshold)))

    return frozen
