from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy import stats

from privgeo_tasks.privacy import noise
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.privacy.noise import Noise

STREAM = bytes(range(32))
SCALES = [0.7, 2.3, 15.9, 40.5, 700.0, 61_234.5]  # on both sides of each change of method


def draws(mechanism, scale, count=100_000):
    return Noise(STREAM, mechanism, scale).at(np.arange(count))


def fit(sample, mechanism, scale):
    """The p-value of a chi-squared test against the ideal distribution, in up to 40 bins of like mass."""
    support = np.arange(-int(30 * scale) - 1, int(30 * scale) + 2)
    weights = np.exp(-abs(support) / scale if mechanism == "laplace" else -((support / scale) ** 2) / 2)
    cdf = np.cumsum(weights) / weights.sum()
    cuts = np.unique(np.searchsorted(cdf, np.linspace(0, 1, 41)[1:-1]))
    observed = np.bincount(np.searchsorted(support[cuts], sample), minlength=len(cuts) + 1)
    return stats.chisquare(observed, np.diff(cdf[cuts], prepend=0, append=1) * len(sample)).pvalue


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("mechanism", ["laplace", "gaussian"])
def test_draws_fit_the_true_scale_and_not_one_30_percent_off(mechanism, scale):
    sample = draws(mechanism, scale)

    assert sample.dtype == np.int64
    assert fit(sample, mechanism, scale) > 1e-4
    assert fit(sample, mechanism, scale * 1.3) < 1e-12
    assert fit(sample, mechanism, scale * 0.7) < 1e-12


@pytest.mark.parametrize("mechanism", ["laplace", "gaussian"])
def test_wide_noise_leaves_no_pattern_in_its_low_digits(mechanism):
    assert stats.chisquare(np.bincount(draws(mechanism, 61_234.5) % 1024)).pvalue > 1e-4


@pytest.mark.parametrize("scale", [1.5, 900.0])
@pytest.mark.parametrize("mechanism", ["laplace", "gaussian"])
def test_draws_agree_with_opendp(mechanism, scale):
    import opendp.prelude as dp

    dp.enable_features("contrib")
    integers = dp.vector_domain(dp.atom_domain(T=int))
    if mechanism == "laplace":
        oracle = dp.m.make_laplace(integers, dp.l1_distance(T=int), scale)
    else:
        oracle = dp.m.make_gaussian(integers, dp.l2_distance(T=int), scale)
    theirs = oracle([0] * 20_000)

    # OpenDP cannot be seeded, so the margin is wide enough never to be met by chance.
    assert stats.ks_2samp(draws(mechanism, scale), theirs).pvalue > 1e-8
    assert stats.ks_2samp(draws(mechanism, scale * 1.3), theirs).pvalue < 1e-8


def test_thresholds_are_right_to_their_last_bits():
    with mpmath.workprec(500):
        table = noise._gaussian_table(Fraction(49, 4))
        half = len(table.thresholds) // 2
        weights = [mpmath.exp(-mpmath.mpf(2 * k * k) / 49) for k in range(-200, 201)]
        ideal = [mpmath.fsum(weights[: 201 - half + i]) / mpmath.fsum(weights) for i in range(2 * half)]
        assert max(abs(cdf * 2**320 - threshold) for cdf, threshold in zip(ideal, table.thresholds, strict=True)) < 2

        table = noise._geometric_table(Fraction(5, 2), None)
        ideal = [1 - mpmath.exp(-mpmath.mpf(2 * (k + 1)) / 5) for k in range(len(table.thresholds))]
        assert max(abs(cdf * 2**320 - threshold) for cdf, threshold in zip(ideal, table.thresholds, strict=True)) < 2


@pytest.mark.parametrize(("later_words", "reaches"), [(0, 0), (2**64 - 1, 1)])
def test_a_tie_in_the_first_word_is_settled_by_the_later_ones(monkeypatch, later_words, reaches):
    table = noise._gaussian_table(Fraction(4))
    middle = len(table.thresholds) // 2

    def blocks(self, places, lane, block):
        return np.full((len(places), 2), later_words if block else table.first_words[middle], np.uint64)

    monkeypatch.setattr(Noise, "_blocks", blocks)
    assert draws("gaussian", 2.0, count=1).tolist() == [reaches]


def test_the_guide_table_changes_no_draw():
    table, places = noise._gaussian_table(Fraction(90**2)), np.arange(100_000, dtype=np.uint64)
    sampler = Noise(STREAM, "gaussian", 90.0)

    searched = np.searchsorted(table.first_words, sampler._blocks(places, 0, 0)[:, 0])

    assert (sampler._invert(table, places, 0) == searched).all()


def test_a_draw_depends_on_its_address_and_stream_alone():
    addresses = np.random.default_rng(0).permutation(1000)[:100]
    everything = draws("gaussian", 900.0, 1000)

    assert (Noise(STREAM, "gaussian", 900.0).at(addresses) == everything[addresses]).all()
    assert (Noise(STREAM, "gaussian", 450.0).at(addresses, stretch=2) == everything[addresses]).all()
    assert (Noise(bytes(32), "gaussian", 900.0).at(addresses) != everything[addresses]).mean() > 0.9
    assert len(Noise(STREAM, "laplace", 2.0).at(addresses[:0])) == 0


def test_no_two_contexts_share_a_subkey():
    key = Key(STREAM)
    contexts = [("noise", "ab", "c"), ("noise", "a", "bc"), ("noise", "abc"), ("fingerprints", "ab", "c")]

    assert len({key.derive(*context) for context in contexts}) == len(contexts)
    assert STREAM.hex() not in repr(key) and repr(STREAM) not in repr(key)
