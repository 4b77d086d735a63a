import numpy as np

from privgeo_tasks.columns.records import Records, sample_rows


def test_a_sample_is_evenly_spaced_and_keeps_each_row_together():
    parts = [Records(rows, -rows, {"twice": 2 * rows}, rows + 0.5) for rows in np.arange(24.0).reshape(2, 12)]
    sample = sample_rows(lambda stride, part: part.every(stride), parts, rows=24, at_most=7)
    assert sample.x_m.tolist() == [0, 4, 8, 12, 16, 20]
    assert np.array_equal([-sample.y_m, sample.values["twice"] / 2, sample.size - 0.5], [sample.x_m] * 3)
