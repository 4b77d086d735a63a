"""Records fall in the site that a plain search of the cuts gives."""

import numpy as np
import pytest

from privgeo_tasks.columns.records import Records
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.measurements.axes import Sites


@pytest.mark.parametrize("cuts", [0, 255, 3000])
def test_sites_agree_with_a_binary_search(cuts):
    rng, curve = np.random.default_rng(0), HilbertCurve(0, 0, 1000)
    x_m, y_m = 500 + rng.normal(size=(2, 70_000)) * rng.choice([1, 400], 70_000)  # a dense town, and strays outside
    keys = curve.keys(x_m, y_m)
    sites = Sites(curve, np.unique(keys[:cuts]))

    assert np.array_equal(sites.cells(Records(x_m, y_m, {})), np.searchsorted(sites.cuts, keys, "right"))
