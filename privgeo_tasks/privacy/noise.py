"""The only module that draws privacy noise: integers, from a keyed stream, by table inversion.

Floating-point noise leaks through its low bits (Mironov 2012), so no float touches a draw. Thresholds have
320 bits and a table has under 2^15 of them, so each integer is within 2^-300 of its ideal distribution in
total variation. `accounting.SAMPLER_DELTA` pays for that.
"""

import bisect
import math
from dataclasses import dataclass, field
from decimal import Context
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Integers
from privgeo_tasks.privacy.accounting import Mechanism

THRESHOLD_BITS = 320
WORKING_BITS = 384  # the spare bits absorb rounding while a table is built
ONE = 1 << WORKING_BITS
GUIDE_BITS = 14
LARGEST_TABLE_VARIANCE = 100**2
LARGEST_TABLE_SCALE = 16
GEOMETRIC_RADIX = 256


def encrypt_blocks(key: bytes, blocks: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """AES-256 of each row of two words. On distinct rows this is counter mode, with any counter in reach."""
    encrypted = np.empty((len(blocks) + 1, 2), "<u8")  # the library wants room for one more block
    plain = np.ascontiguousarray(blocks, "<u8").reshape(-1).view(np.uint8)
    Cipher(algorithms.AES(key), modes.ECB()).encryptor().update_into(plain.data, encrypted.view(np.uint8).ravel().data)
    return encrypted[:-1]


@dataclass(frozen=True)
class Noise:
    """One measurement's noise. A draw depends on its address alone, so chunks and workers change nothing."""

    stream: bytes = field(repr=False)
    mechanism: Mechanism
    scale: float  # λ for Laplace, σ for Gaussian

    def at(self, addresses: NDArray[np.integer[Any]], stretch: float = 1.0) -> Integers:
        """One draw for each address, at `stretch` times the scale. Use an address for one value only."""
        places, scale = addresses.astype(np.uint64), Fraction(self.scale) * Fraction(stretch)
        if self.mechanism == "gaussian":
            return self._gaussian(places, scale**2, lane=0)
        # The difference of two geometric variables is discrete Laplace: P(k) ∝ exp(-|k| / λ).
        return self._geometric(places, scale, lane=0) - self._geometric(places, scale, lane=1 << 16)

    def _geometric(self, places: NDArray[np.uint64], scale: Fraction, lane: int) -> Integers:
        """Draw geometric variables. A wide one's last digit is independent of the rest, which is again geometric."""
        if scale <= LARGEST_TABLE_SCALE:
            return self._invert(_geometric_table(scale, None), places, lane)
        digit = self._invert(_geometric_table(scale, GEOMETRIC_RADIX), places, lane)
        return digit + GEOMETRIC_RADIX * self._geometric(places, scale / GEOMETRIC_RADIX, lane + 1)

    def _gaussian(self, places: NDArray[np.uint64], variance: Fraction, lane: int) -> Integers:
        """Discrete Gaussian: P(k) ∝ exp(-k² / 2σ²).

        A wide one is `step` times a coarse draw, plus a fine draw with σ = 4 × step that fills the gaps. By Poisson
        summation the sum's probabilities are off by a factor under 1 + 2^-400 (Micciancio and Walter 2017).
        """
        if variance <= LARGEST_TABLE_VARIANCE:
            table = _gaussian_table(variance)
            return self._invert(table, places, lane) - len(table.thresholds) // 2
        step = 1 << (math.isqrt(int(variance)).bit_length() - 6)
        fine_variance = Fraction(4 * step) ** 2
        coarse = self._gaussian(places, (variance - fine_variance) / step**2, lane)
        return step * coarse + self._gaussian(places, fine_variance, lane + 1)

    def _invert(self, table: "_Table", places: NDArray[np.uint64], lane: int) -> Integers:
        """Draw from a table: count the thresholds that a uniform 320-bit number reaches. 64 bits decide, bar a tie."""
        first_words = self._blocks(places, lane, 0)[:, 0]
        reached = table.guide[(first_words >> (64 - GUIDE_BITS)).view(np.int64)]
        near = np.flatnonzero(reached < 0)
        reached[near] = np.searchsorted(table.first_words, first_words[near])
        for index in near[table.first_words.take(reached[near], mode="clip") == first_words[near]]:
            rest = b"".join(self._blocks(places[[index]], lane, block).tobytes() for block in (1, 2))
            uniform = int(first_words[index]) << (THRESHOLD_BITS - 64) | int.from_bytes(rest)
            reached[index] = bisect.bisect_right(table.thresholds, uniform)
        return reached

    def _blocks(self, places: NDArray[np.uint64], lane: int, block: int) -> NDArray[np.uint64]:
        return encrypt_blocks(self.stream, np.column_stack([places, np.full_like(places, 4 * lane + block)]))


class _Table:
    """The cumulative thresholds between outcomes with the given weights."""

    def __init__(self, weights: list[int]) -> None:
        *sums, total = accumulate(weights)
        self.thresholds = [(partial << THRESHOLD_BITS) // total for partial in sums]
        self.first_words = np.array([value >> (THRESHOLD_BITS - 64) for value in self.thresholds], np.uint64)
        # The outcome for each value of a word's top bits, or -1 where a threshold begins with those bits.
        inside = np.bincount((self.first_words >> (64 - GUIDE_BITS)).view(np.int64), minlength=1 << GUIDE_BITS)
        self.guide: Integers = np.where(inside, -1, np.cumsum(inside))


def _exp_minus(exponent: Fraction) -> int:
    context = Context(prec=130)
    return int(context.multiply(context.exp(context.divide(-exponent.numerator, exponent.denominator)), ONE))


def _weights(ratio: int, ratio_step: int, count: int | None) -> list[int]:
    """Return two or more weights: 1, then each times `ratio`, which shrinks by `ratio_step`, until they vanish."""
    weights = [ONE]
    while len(weights) != count and weights[-1] >> (WORKING_BITS - THRESHOLD_BITS - 16):
        weights.append(max(weights[-1] * ratio >> WORKING_BITS, 1))
        ratio = ratio * ratio_step >> WORKING_BITS
    return weights


@lru_cache(maxsize=64)
def _geometric_table(scale: Fraction, count: int | None) -> _Table:
    return _Table(_weights(_exp_minus(1 / scale), ONE, count))


@lru_cache(maxsize=256)
def _gaussian_table(variance: Fraction) -> _Table:
    half = _weights(_exp_minus(1 / (2 * variance)), _exp_minus(1 / variance), None)
    return _Table(half[:0:-1] + half)
