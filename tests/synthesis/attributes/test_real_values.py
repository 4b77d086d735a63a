"""Drawn values look like the real ones: on their steps, as round, with their special values and their tails."""

import numpy as np
import pytest

from privgeo_tasks.privacy.noise import Noise
from tests.synthesis.attributes import learning
from tests.synthesis.attributes.learning import ks, number, synthesize

ROWS = 8000


def drawn_like(values, column):
    return synthesize({"v": column}, {"v": values})["v"]


@pytest.mark.parametrize("step", [0.1, 0.25, 5])
def test_a_step_is_learnt(step):
    real = np.round(np.rint(np.random.default_rng(0).lognormal(2.5, 0.5, ROWS)) * step, 2)
    drawn = drawn_like(real, number(0, 100 * step))
    np.testing.assert_array_equal(drawn, np.round(np.rint(drawn / step) * step, 2))
    assert ks(real, drawn) < 0.02


def test_prices_are_about_as_round_as_the_real_ones():
    rng = np.random.default_rng(0)
    steps = rng.choice([1, 50, 1000, 5000], ROWS, p=[0.1, 0.2, 0.4, 0.3])
    real = np.rint(rng.lognormal(13, 0.5, ROWS) / steps) * steps
    drawn = drawn_like(real, {"type": "integer", "bounds": [0, 5_000_000]})
    for step in (50, 1000, 5000):
        assert np.mean(drawn % step == 0) == pytest.approx(np.mean(real % step == 0), abs=0.07)


def test_round_numbers_that_are_too_faint_to_count_one_by_one_are_still_drawn():
    real = np.rint(np.random.default_rng(0).uniform(1, 1000, 1000)) * 1000
    drawn = drawn_like(real, {"type": "integer", "bounds": [0, 1_000_000]})
    assert np.mean(drawn % 1000 == 0) > 0.99
    real = np.rint(np.random.default_rng(0).uniform(1, 9000, 1000)) * 1000
    drawn = drawn_like(real, {"type": "integer", "bounds": [0, 9_000_000]})
    assert np.mean(drawn % 10_000 == 0) == pytest.approx(0.1, abs=0.04)


def test_values_that_were_never_rounded_stay_so():
    drawn = drawn_like(np.random.default_rng(0).lognormal(2, 0.5, ROWS), number(0, 100))
    assert np.mean(np.round(drawn, 3) == drawn) < 0.02


def test_times_keep_to_whole_minutes():
    real = np.random.default_rng(0).integers(0, 20 * 1440, ROWS) * 60.0
    assert not (drawn_like(real, {"type": "datetime", "bounds": ["1970-01-01", "1970-01-21"]}) % 60).any()


@pytest.mark.parametrize(
    "keys", [{"bounds": [1900, 2015]}, {"bounds": [1990, 2000]}, {"bounds": [1900, 2015], "step": 5}]
)
def test_special_values_keep_their_share_and_nothing_lies_between(keys):
    rng, (low, high), step = np.random.default_rng(0), keys["bounds"], keys.get("step", 1)
    real = np.choose(rng.choice(3, ROWS, p=[0.3, 0.6, 0.1]), [rng.integers(low, high, ROWS) // step * step, 0, 99999])
    drawn = drawn_like(real, {"type": "integer", "special": [0, 99999], **keys})
    assert set(drawn) <= {0, 99999, *range(low, high + 1, step)}
    assert ks(real, drawn) < 0.02


def test_a_few_rows_in_very_loose_bounds_keep_their_magnitude():
    real = np.random.default_rng(0).lognormal(7, 1, 300)
    assert 0.5 < drawn_like(real, number(0, 1e9)).mean() / real.mean() < 2


def test_a_long_thin_tail_keeps_its_mean(monkeypatch):
    ratios = []
    for seed in range(12):
        key = bytes([seed]) * 16
        monkeypatch.setattr(learning, "Noise", lambda name, *rest, key=key: Noise(key + name[:16], *rest))
        real = np.where(np.arange(4000) < 600, np.random.default_rng(seed).lognormal(7, 1.2, 4000), 0)
        ratios.append(drawn_like(real, number(0, 1e6)).mean() / real.mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.12)
