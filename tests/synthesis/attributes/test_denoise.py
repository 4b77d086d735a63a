"""Denoising has the right derivatives, trusts precise sums, and ignores those that are only noise."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from privgeo_tasks.synthesis.attributes import denoise as denoising
from privgeo_tasks.synthesis.attributes.denoise import Basis, denoise


def cells(count):
    return Basis(np.eye(count), np.eye(count), [count], np.ones(1))


def independent(table):
    return np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
def test_the_gradient_agrees_with_finite_differences(layout, monkeypatch):
    monkeypatch.setattr(denoising, "SMALL_MATRIX", 0)  # so that sparse matrices stay sparse
    rng, sigma = np.random.default_rng(0), 3
    rows = Basis(layout(rng.normal(size=(7, 4))), layout(rng.normal(size=(7, 5))), [4], np.ones(1))
    columns = Basis(layout(rng.normal(size=(6, 3))), layout(rng.normal(size=(6, 3))), [3], np.ones(1))
    problem = denoising._Problem(rng.uniform(5, 50, (7, 6)), rows, columns, sigma)
    noisy_sums, totals = rng.normal(0, 100, (5, 3)), rng.uniform(100, 300, 6)
    unknowns = rng.normal(0, 0.2, 4 * 3 + 6)

    def residuals(at):
        counts = problem.counts(at)
        return noisy_sums - problem.sums(counts), totals - counts.sum(axis=0)

    def log_likelihood(at):
        return -sum((each**2).sum() for each in residuals(at)) / (2 * sigma**2)

    nudges = 1e-6 * np.eye(len(unknowns))
    differences = [(log_likelihood(unknowns + nudge) - log_likelihood(unknowns - nudge)) / 2e-6 for nudge in nudges]
    assert problem.gradient(problem.counts(unknowns), *residuals(unknowns)) == pytest.approx(differences, rel=1e-5)


def test_precise_sums_give_back_the_table():
    table = np.random.default_rng(0).uniform(100, 1000, (6, 4))
    found = denoise(independent(table), table.sum(axis=0), cells(6), cells(4), table, sigma=1)
    assert found.counts == pytest.approx(table, abs=1)


def test_noise_on_an_independent_table_is_mostly_removed():
    table, noise = np.full((20, 10), 200.0), np.random.default_rng(0).normal(0, 50, (20, 10))
    found = denoise(table, table.sum(axis=0), cells(20), cells(10), table + noise, sigma=50)
    assert np.abs(found.counts - table).mean() < 0.6 * np.abs(noise).mean()


def test_rows_keep_their_totals_and_no_count_is_negative():
    table, noise = 100 * np.eye(5) + 1, np.random.default_rng(0).normal(0, 20, (5, 5))
    found = denoise(independent(table), table.sum(axis=0), cells(5), cells(5), table + noise, sigma=20)
    assert found.counts.min() >= 0
    assert found.counts.sum(axis=1) == pytest.approx(table.sum(axis=1))
    assert np.trace(found.counts) > 0.8 * table.sum()
