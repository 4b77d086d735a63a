"""The most probable table, given noisy sums over it and a first guess.

The table is log-linear: the guess times the exponential of a few basis functions along each axis. So no count is
negative, and what was not measured follows smoothly from what was. Each coefficient has a Gaussian prior whose
variance is learnt from the same sums (MacKay 1992): strong links are left alone, and links that are mostly noise
fade.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import chdtri, softmax

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.synthesis.attributes import tuning

Matrix: TypeAlias = Floats | csr_array

NEWTON_STEPS = 24  # most tables settle in 3, but a sharp threshold under little noise needs many
LARGE_TABLE_CELLS = 4096
LARGE_TABLE_STEPS = 8  # fewer, since each is slow
CG_STEPS = 20
SETTLED = 0.02  # squared change of a step, in noise variances for each sum
LONGEST_STEP = 1.5
HALVINGS = 6
TINY = 1e-12  # a count that is as good as none
SMALL_MATRIX = 1 << 14  # up to here dense products are quicker


@dataclass(frozen=True)
class Basis:
    """The basis functions along one axis of the table, their prior, and the sums that were measured along it."""

    functions: Matrix  # cells × basis functions
    weights: Matrix  # cells × measured sums
    families: list[int]  # how many consecutive functions share one prior variance
    prior_sigmas: Floats  # for each family, the standard deviation expected of its coefficients
    overlap_discount: float = tuning.OVERLAP_DISCOUNT


@dataclass(frozen=True)
class Denoised:
    """The estimated table, and the parameters that give it."""

    counts: Floats
    coefficients: Floats  # row functions × column functions
    offsets: Floats  # of each column's logarithm, which keep its total


def denoise(guess: Floats, totals: Floats, rows: Basis, columns: Basis, noisy_sums: Floats, sigma: float) -> Denoised:
    """Estimate a table from its noisy sums, by Gauss-Newton steps with a backtracking line search.

    Rows keep the totals of `guess`, and columns are held to `totals`. Each column function is measured by one sum.
    """
    problem = _Problem(guess, rows, columns, sigma)
    expected = np.outer(rows.prior_sigmas, np.repeat(columns.prior_sigmas, columns.families)) ** 2
    variances = np.repeat(expected, rows.families, axis=0)
    unknowns = np.zeros(variances.size + len(totals))
    counts = problem.counts(unknowns)
    # A small group moves few rows, however much it differs. Widen the prior where the sums surely call for it.
    surplus = (((noisy_sums - problem.sums(counts)) / sigma) ** 2).sum() - chdtri(
        noisy_sums.size, tuning.FALSE_SURPRISES
    )
    widening = np.clip(
        surplus / ((problem.information(counts) * variances).sum() + TINY),
        1,
        max(tuning.WIDEST_PRIOR**2 / expected.max(), 1),
    )
    expected, variances = expected * widening, variances * widening

    def cost(counts: Floats, unknowns: Floats) -> float:
        misfit = ((noisy_sums - problem.sums(counts)) ** 2).sum() + ((totals - counts.sum(axis=0)) ** 2).sum()
        return float(misfit / sigma**2 + (problem.split(unknowns)[0] ** 2 / variances).sum())

    for step in range(NEWTON_STEPS if guess.size < LARGE_TABLE_CELLS else LARGE_TABLE_STEPS):
        coefficients, information = problem.split(unknowns)[0], problem.information(counts)
        if step > 1:
            variances = _learn_variances(coefficients, information * variances, expected, rows, columns)
        gradient = problem.gradient(counts, noisy_sums - problem.sums(counts), totals - counts.sum(axis=0))
        gradient[: coefficients.size] -= (coefficients / variances).ravel()
        change, gain = problem.solve(counts, gradient, information, variances)
        change, before = change.clip(-LONGEST_STEP, LONGEST_STEP), cost(counts, unknowns)
        for _ in range(HALVINGS):
            tried_counts = problem.counts(unknowns + change)
            if cost(tried_counts, unknowns + change) <= before:
                unknowns, counts = unknowns + change, tried_counts
                break
            change /= 2
        if step > 1 and gain < SETTLED * noisy_sums.size:
            break
    return Denoised(counts, *problem.split(unknowns))


def _learn_variances(
    coefficients: Floats, signal_to_noise: Floats, expected: Floats, rows: Basis, columns: Basis
) -> Floats:
    """Update the prior variances by empirical Bayes.

    Each column function's is shrunk toward that of its family, which is shrunk toward what was expected.
    """
    row_starts, column_starts = (np.cumsum([0, *side.families[:-1]]) for side in (rows, columns))
    squares = np.add.reduceat(coefficients**2, row_starts)
    known = rows.overlap_discount * np.add.reduceat(signal_to_noise / (1 + signal_to_noise), row_starts)
    if len(columns.families) < coefficients.shape[1]:
        family_squares, family_known = (
            np.repeat(np.add.reduceat(each, column_starts, axis=1), columns.families, axis=1)
            for each in (squares, known)
        )
        expected = (family_squares + expected) / (family_known + 1)
    return np.repeat((squares + expected) / (known + 1), rows.families, axis=0)


class _Problem:
    """The least-squares problem and its derivatives. A vector of unknowns is the coefficients, then the offsets."""

    def __init__(self, guess: Floats, rows: Basis, columns: Basis, sigma: float) -> None:
        self.masses = np.maximum(guess.sum(axis=1), 1e-3).astype(np.float32)
        self.log_guess, self.variance = np.log(guess + TINY), float(sigma) ** 2
        self.row_functions, self.row_functions_t = _with_transpose(rows.functions)
        self.row_weights, self.row_weights_t = _with_transpose(rows.weights)
        self.functions, self.functions_t = _with_transpose(columns.functions)
        self.weights, self.weights_t = _with_transpose(columns.weights)
        response = self.row_weights_t @ (self.row_functions * self.masses[:, None])
        self.row_response = (response * response).T
        self.row_influence = (self.row_weights * self.row_weights).T

    def split(self, unknowns: Floats) -> tuple[Floats, Floats]:
        """The coefficients, as row functions × column functions, and the offset of each column."""
        column_count, function_count = self.functions.shape
        return unknowns[:-column_count].reshape(self.row_functions.shape[1], function_count), unknowns[-column_count:]

    def logits(self, unknowns: Floats) -> Floats:
        coefficients, offsets = self.split(unknowns)
        return self.row_functions @ coefficients @ self.functions_t + offsets

    def counts(self, unknowns: Floats) -> Floats:
        counts: Floats = softmax(self.log_guess + self.logits(unknowns), axis=1) * self.masses[:, None]
        return counts

    def sums(self, counts: Floats) -> Floats:
        return self.row_weights_t @ (counts @ self.weights)

    def count_change(self, counts: Floats, logits: Floats) -> Floats:
        """The change of the counts for a small change of the logits: the softmax's Jacobian times it."""
        means: Floats = np.einsum("ij,ij->i", counts, logits) / self.masses
        return counts * (logits - means[:, None])

    def gradient(self, counts: Floats, on_sums: Floats, on_totals: Floats) -> Floats:
        """The gradient of the log likelihood, given the residuals of the sums and of the totals."""
        on_logits = self.count_change(counts, self.row_weights @ on_sums @ self.weights_t + on_totals) / self.variance
        return np.concatenate([(self.row_functions_t @ (on_logits @ self.functions)).ravel(), on_logits.sum(axis=0)])

    def information(self, counts: Floats) -> Floats:
        """The approximate diagonal of the Fisher information: how precisely the sums give each coefficient."""
        covariances = counts @ (self.weights * self.functions)
        covariances -= (counts @ self.weights) * (counts @ self.functions) / self.masses[:, None]
        slopes = self.row_influence @ covariances / (self.row_influence @ self.masses + 1e-9)[:, None]
        information: Floats = self.row_response @ slopes**2 / self.variance
        return information

    def solve(self, counts: Floats, gradient: Floats, information: Floats, variances: Floats) -> tuple[Floats, float]:
        """The Gauss-Newton step, by preconditioned conjugate gradients, and how much cost it should remove."""
        prior_precision = np.append(1 / variances, np.ones(counts.shape[1]))
        movable = (counts * (1 - counts / self.masses[:, None])).sum(axis=0)
        diagonal = prior_precision + np.append(information, movable**2 / self.variance)
        # Single precision is twice as fast, and the next step makes up for its error.
        counts, prior_precision = (counts + TINY).astype(np.float32), prior_precision.astype(np.float32)
        scales = (diagonal**-0.5).astype(np.float32)  # Jacobi preconditioning

        def hessian_times(scaled: Floats) -> Floats:
            direction = scaled * scales
            change = self.count_change(counts, self.logits(direction))
            return (self.gradient(counts, self.sums(change), change.sum(axis=0)) + prior_precision * direction) * scales

        hessian = LinearOperator((len(scales), len(scales)), hessian_times, dtype=np.float32)
        step = scales * cg(hessian, gradient.astype(np.float32) * scales, rtol=0, atol=0.1, maxiter=CG_STEPS)[0]
        return step, float(step @ gradient)


def _with_transpose(matrix: Matrix) -> tuple[Matrix, Matrix]:
    """The matrix and its transpose in single precision, each in the layout that multiplies fastest."""
    if isinstance(matrix, csr_array) and np.prod(matrix.shape) <= SMALL_MATRIX:
        matrix = matrix.toarray()
    matrix = matrix.astype(np.float32)
    return matrix, matrix.T.tocsr() if isinstance(matrix, csr_array) else matrix.T
