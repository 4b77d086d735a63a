"""The most probable table, given noisy sums over it and a first guess.

The table is the guess times the exponential of a few shapes along each axis, so no count is negative and what
was not measured follows smoothly from what was. Each shape's size has a Gaussian prior whose variance is learnt
from the same sums (MacKay 1992): strong links are left alone, and links that are mostly noise fade.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from privgeo_tasks.common.arrays import Floats

Matrix: TypeAlias = Floats | csr_array

NEWTON_STEPS = 8
GRADIENT_STEPS = 20
SETTLED = 0.02  # squared change of a step, in noise variances for each sum
LONGEST_STEP = 1.5
HALVINGS = 6
OVERLAP_DISCOUNT = 0.5  # shapes overlap, so fewer are pinned down by the data than each alone suggests
TINY = 1e-12  # a count that is as good as none
SMALL_MATRIX = 1 << 14  # up to here dense products are quicker


@dataclass(frozen=True)
class Side:
    """One axis of the table."""

    shapes: Matrix  # cells × shapes
    weights: Matrix  # cells × measured sums
    families: list[int]  # how many shapes in a row share one prior variance
    spreads: Floats  # for each family, the size expected of its shapes


@dataclass(frozen=True)
class Denoised:
    counts: Floats
    sizes: Floats  # row shapes × column shapes
    offsets: Floats  # of each column's logarithm, which keep its total


def denoise(guess: Floats, totals: Floats, rows: Side, columns: Side, noisy_sums: Floats, sigma: float) -> Denoised:
    """Rows keep the totals of `guess`; columns are held to `totals`. Each column shape is measured by one sum."""
    problem = _Problem(guess, rows, columns, sigma)
    expected = np.outer(rows.spreads, np.repeat(columns.spreads, columns.families)) ** 2
    variances = np.repeat(expected, rows.families, axis=0)
    sizes, offsets = np.zeros_like(variances), np.zeros(len(totals))
    counts = problem.counts(sizes, offsets)

    def cost(counts: Floats, sizes: Floats) -> float:
        misfit = ((noisy_sums - problem.sums(counts)) ** 2).sum() + ((totals - counts.sum(axis=0)) ** 2).sum()
        return float(misfit / sigma**2 + (sizes**2 / variances).sum())

    for step in range(NEWTON_STEPS):
        information = problem.information(counts)
        if step > 1:
            variances = _learn_variances(sizes, information * variances, expected, rows, columns)
        pull = problem.pull(counts, noisy_sums - problem.sums(counts), totals - counts.sum(axis=0))
        pull[: sizes.size] -= (sizes / variances).ravel()
        change, gain = problem.solve(counts, pull, information, variances)
        change = change.clip(-LONGEST_STEP, LONGEST_STEP)
        before = cost(counts, sizes)
        for _ in range(HALVINGS):
            tried = sizes + change[: sizes.size].reshape(sizes.shape), offsets + change[sizes.size :]
            if cost(tried_counts := problem.counts(*tried), tried[0]) <= before:
                (sizes, offsets), counts = tried, tried_counts
                break
            change /= 2
        if step > 1 and gain < SETTLED * noisy_sums.size:
            break
    return Denoised(counts, sizes, offsets)


def softmax(logits: Floats) -> Floats:
    weights: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _learn_variances(sizes: Floats, signal_to_noise: Floats, expected: Floats, rows: Side, columns: Side) -> Floats:
    """Each column shape learns its own, leaning on the others of its family, which lean on what was expected."""
    row_starts, column_starts = (np.cumsum([0, *side.families[:-1]]) for side in (rows, columns))
    squares = np.add.reduceat(sizes**2, row_starts)
    known = OVERLAP_DISCOUNT * np.add.reduceat(signal_to_noise / (1 + signal_to_noise), row_starts)
    if len(columns.families) < sizes.shape[1]:
        family_squares, family_known = (
            np.repeat(np.add.reduceat(each, column_starts, axis=1), columns.families, axis=1)
            for each in (squares, known)
        )
        expected = (family_squares + expected) / (family_known + 1)
    return np.repeat((squares + expected) / (known + 1), rows.families, axis=0)


class _Problem:
    """Gauss-Newton steps by conjugate gradients. The unknowns are the sizes, then the offsets."""

    def __init__(self, guess: Floats, rows: Side, columns: Side, sigma: float) -> None:
        self.masses = np.maximum(guess.sum(axis=1), 1e-3).astype(np.float32)
        self.log_guess, self.variance = np.log(guess + TINY), float(sigma) ** 2
        self.row_shapes, self.row_shapes_t = _both_ways(rows.shapes)
        self.row_weights, self.row_weights_t = _both_ways(rows.weights)
        self.shapes, self.shapes_t = _both_ways(columns.shapes)
        self.weights, self.weights_t = _both_ways(columns.weights)
        response = self.row_weights_t @ (self.row_shapes * self.masses[:, None])
        self.row_response = (response * response).T
        self.row_influence = (self.row_weights * self.row_weights).T

    def logits(self, sizes: Floats, offsets: Floats) -> Floats:
        logits: Floats = self.row_shapes @ sizes @ self.shapes_t + offsets
        return logits

    def counts(self, sizes: Floats, offsets: Floats) -> Floats:
        logits = self.log_guess + self.logits(sizes, offsets)
        counts: Floats = softmax(logits) * self.masses[:, None]
        return counts

    def sums(self, counts: Floats) -> Floats:
        sums: Floats = self.row_weights_t @ (counts @ self.weights)
        return sums

    def change(self, counts: Floats, logits: Floats) -> Floats:
        """Of the counts, for a small change of the logits."""
        means: Floats = np.einsum("ij,ij->i", counts, logits) / self.masses
        return counts * (logits - means[:, None])

    def pull(self, counts: Floats, on_sums: Floats, on_totals: Floats) -> Floats:
        """What misfits of the sums and of the totals ask of each unknown."""
        on_logits = self.change(counts, self.row_weights @ on_sums @ self.weights_t + on_totals) / self.variance
        return np.concatenate([(self.row_shapes_t @ (on_logits @ self.shapes)).ravel(), on_logits.sum(axis=0)])

    def information(self, counts: Floats) -> Floats:
        """About how precisely the sums give each size, were all the others known."""
        covariances = counts @ (self.weights * self.shapes)
        covariances -= (counts @ self.weights) * (counts @ self.shapes) / self.masses[:, None]
        slopes = self.row_influence @ covariances / (self.row_influence @ self.masses + 1e-9)[:, None]
        information: Floats = self.row_response @ slopes**2 / self.variance
        return information

    def solve(self, counts: Floats, pull: Floats, information: Floats, variances: Floats) -> tuple[Floats, float]:
        """The step, and how much misfit it removes."""
        stiffness = np.append(1 / variances, np.ones(counts.shape[1]))
        movable = (counts * (1 - counts / self.masses[:, None])).sum(axis=0)
        diagonal = stiffness + np.append(information, movable**2 / self.variance)
        # Single precision is twice as fast, and the next step makes up for its error.
        singles: list[NDArray[Any]] = [each.astype(np.float32) for each in (counts + TINY, stiffness, diagonal, pull)]
        counts, stiffness, diagonal, left = singles
        step, direction = np.zeros_like(left), left / diagonal
        progress = left @ direction
        for _ in range(GRADIENT_STEPS):
            if progress < 1e-2:
                break
            sizes, offsets = direction[: variances.size].reshape(variances.shape), direction[variances.size :]
            change = self.change(counts, self.logits(sizes, offsets))
            response = self.pull(counts, self.sums(change), change.sum(axis=0)) + stiffness * direction
            length = progress / (direction @ response)
            step += length * direction
            left -= length * response
            progress, earlier = left @ (left / diagonal), progress
            direction = left / diagonal + progress / earlier * direction
        return step, float(step @ pull)


def _both_ways(matrix: Matrix) -> tuple[Matrix, Matrix]:
    matrix = matrix.astype(np.float32)
    if not issparse(matrix):
        return matrix, matrix.T
    sparse = csr_array(matrix)
    return _both_ways(sparse.toarray()) if np.prod(sparse.shape) <= SMALL_MATRIX else (sparse, sparse.T.tocsr())
