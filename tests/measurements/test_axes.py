import numpy as np
import pytest

from privgeo_tasks.columns.records import Records
from privgeo_tasks.measurements.axes import Bins, category_variable, number_variable


@pytest.mark.parametrize("variable", [number_variable("a"), category_variable("a", 500)])
@pytest.mark.parametrize("cut_count", [0, 7, 40, 300])
@pytest.mark.parametrize("cell_count", [9, 256, 1000])
def test_every_way_of_binning_follows_the_one_rule(variable, cut_count, cell_count):
    rng = np.random.default_rng(0)
    cuts = np.sort(rng.choice(np.arange(1.0, 500), cut_count, replace=False))
    bins = Bins(variable, cuts, rng.integers(cell_count, size=cut_count + 2))
    values = np.append(np.arange(500.0), np.nan)
    records = Records(values, values, {"a": values})

    cells = bins.cell_of_bin[[*(np.count_nonzero(value >= cuts) for value in values[:-1]), -1]]
    assert np.array_equal(bins.cells(records), cells)
    assert np.array_equal(bins.count(records), np.bincount(cells))
