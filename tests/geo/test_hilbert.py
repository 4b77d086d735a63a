import numpy as np

from privgeo_tasks.geo import hilbert
from privgeo_tasks.geo.hilbert import END, HilbertCurve

KEYS = np.random.default_rng(0).integers(END - 1, size=20_000)


def test_decoding_undoes_encoding():
    assert np.array_equal(hilbert.encode(*hilbert.decode(KEYS)), KEYS)


def test_the_curve_is_unbroken_at_every_scale():
    for bits in range(hilbert.KEY_BITS):
        last = np.minimum(KEYS | (1 << bits) - 1, END - 2)
        steps = np.abs(np.subtract(hilbert.decode(last + 1), hilbert.decode(last)))
        assert (steps.sum(axis=0) == 1).all()


def test_a_position_survives_to_within_a_pixel():
    square = HilbertCurve.over((-500.0, 100.0, 9500.0, 4000.0))
    x_m, y_m = np.random.default_rng(1).uniform([-500, 100], [9500, 4000], (1000, 2)).T
    assert np.allclose(square.positions(square.keys(x_m, y_m)), [x_m, y_m], rtol=0, atol=10_000 / hilbert.PIXELS)


def test_positions_on_and_beyond_the_edge_have_keys():
    keys = HilbertCurve(0, 0, 100).keys(np.array([0, 100, -5, 1e300]), np.array([100.0, 100, 50, -np.inf]))
    assert ((keys >= 0) & (keys < END)).all()


def test_subdividing_keeps_the_old_edges():
    assert hilbert.subdivide(np.array([0, 8, 12, 16]), np.array([2, 0, 1])).tolist() == [0, 2, 4, 6, 8, 12, 14, 16]
