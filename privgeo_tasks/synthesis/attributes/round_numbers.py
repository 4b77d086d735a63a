"""How people rounded a variable's values, estimated from a noisy histogram of their roundness.

Each value is taken to have been rounded to one of a ladder's steps, or to none. The share of each step is fitted by
non-negative least squares, and a step that the noise alone could explain is dropped.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from privgeo_tasks.common.arrays import Floats, Integers, Mask
from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.measurements.fine_bins import holds_one_value
from privgeo_tasks.measurements.roundness import Roundness, classes_of_units
from privgeo_tasks.measurements.tables import NoisyTable
from privgeo_tasks.synthesis.attributes import tuning

MULTIPLES_SEEN = 6000  # of each step, to work out which classes its multiples fall in


@dataclass(frozen=True)
class RoundNumbers:
    """The steps to which drawn values are rounded. Steps are in units of 10 to the `exponent`, and 0 is no rounding."""

    steps: Integers  # rising
    shares: Floats
    lattice: int  # a step that every value seems to be on
    exponent: int
    is_kept: Mask  # for each bin, whether it is a point mass, which stays where it is

    def apply(self, values: Floats, bins: Integers, edges: Floats, draws: Floats) -> Floats:
        """Round each value within its bin, to a step that its draw picks of those that fit, or else to the lattice."""
        unit = 10.0**self.exponent
        lows, highs = edges[:-1] / unit, edges[1:] / unit
        # Some of a step's multiples are the round numbers at a bin's ends, which have bins and counts of their own.
        odds = np.cumsum(
            self.shares * (1 - 1e-9 - self.steps / np.maximum(highs - lows, 1e-9)[:, None]).clip(0), axis=1
        )
        has_room = odds[:, -1] > 0
        rows: Integers = np.flatnonzero(np.append(~self.is_kept & (has_room | (self.lattice > 0)), False).take(bins))
        bins = bins[rows]
        picked = (odds[bins, :-1] < (draws[rows] * odds[bins, -1])[:, None]).sum(axis=1)
        steps = np.where(has_room[bins], self.steps[picked], self.lattice)
        rows, bins, steps = rows[steps > 0], bins[steps > 0], steps[steps > 0]
        multiples = np.rint(values[rows] / unit / steps)
        inner = multiples.clip(np.floor(lows[bins] / steps + 1e-9) + 1, np.ceil(highs[bins] / steps - 1e-9) - 1)
        units = np.where(has_room[bins], inner, multiples) * steps
        values[rows] = units * unit if self.exponent >= 0 else units / 10.0**-self.exponent
        return np.asarray(values.clip(edges[0], np.nextafter(edges[-1], -np.inf)) + 0.0)

    def with_marks_filled(self, bins: Bins, shares: Floats) -> Floats:
        """The bins' shares, with as much on the round numbers that have bins of their own as the rounding implies.

        Their own counts may have been too faint to show it. Each takes what it lacks from the bin that follows it.
        """
        is_single, shares = holds_one_value(bins), shares.copy()
        gaps = 1 + np.flatnonzero(is_single[:-1] & ~is_single[1:] & bins.variable.is_ordinary(bins.edges[:-2]))
        widths = (bins.edges[gaps + 1] - bins.edges[gaps - 1]) / 10.0**self.exponent
        on_marks = np.minimum(self.steps / widths[:, None], 1) @ self.shares
        lacking = on_marks @ (shares[gaps - 1] + shares[gaps]) - shares[gaps - 1].sum()
        movable = on_marks * shares[gaps]
        moved = movable * np.clip(lacking / (movable.sum() + 1e-300), 0, tuning.MOST_ROUNDNESS)
        shares[gaps - 1] += moved
        shares[gaps] -= moved
        return shares


def fit_round_numbers(noisy: NoisyTable, bins: Bins, counts: Floats, is_point_mass: Mask) -> RoundNumbers | None:
    """The rounding that a histogram of roundness shows, if any. `counts` are the estimates for `bins`."""
    classes = noisy.bins.variable
    assert isinstance(classes, Roundness)
    steps, chances = np.array([0, *classes.ladder]), _class_chances(classes.ladder)
    if bins.variable.is_whole and classes.exponent == 0:
        steps, chances = np.append(0, steps[2:]), chances[:, 1:]  # rounding to 1 is no rounding
    shown, weights = _significant(chances, noisy.noisy_sums[:-1] / noisy.sigma)
    if not steps[shown].any():
        return None
    lattice = math.gcd(*steps[shown].tolist()) if steps[shown[0]] else 0
    if lattice and _is_too_coarse(lattice * 10.0**classes.exponent, bins, counts):
        lattice = 0
    return RoundNumbers(steps[shown], weights / weights.sum(), lattice, classes.exponent, is_point_mass)


@cache
def _class_chances(ladder: tuple[int, ...]) -> Floats:
    """Classes × steps: the chance of each class, for a value that was rounded to no step, or to each on the ladder."""
    classes, multiples = classes_of_units(ladder), np.arange(MULTIPLES_SEEN)
    counts = [np.bincount(classes[multiples * step % len(classes)], minlength=len(ladder) + 1) for step in ladder]
    return np.column_stack([np.arange(len(ladder) + 1) == 0, *(each / MULTIPLES_SEEN for each in counts)])


def _significant(chances: Floats, noisy_in_sigmas: Floats) -> tuple[list[int], Floats]:
    """The steps without which the fit would be clearly worse, and their weights. It is backward elimination."""
    from scipy.optimize import nnls  # slow to load, and only wide numbers need it

    def misfit(steps: list[int]) -> float:
        return float(nnls(chances[:, steps], noisy_in_sigmas)[1] if steps else np.linalg.norm(noisy_in_sigmas)) ** 2

    shown: list[int] = np.flatnonzero(nnls(chances, noisy_in_sigmas)[0]).tolist()
    while shown:
        fewer = min(([step for step in shown if step != dropped] for dropped in shown), key=misfit)
        if misfit(fewer) - misfit(shown) > tuning.ROUNDNESS_SIGMAS**2:
            return shown, nnls(chances[:, shown], noisy_in_sigmas)[0]
        shown = fewer
    return [], np.empty(0)


def _is_too_coarse(step: float, bins: Bins, counts: Floats) -> bool:
    """Whether most values other than zero are near one multiple of a step, which then says little about the rest."""
    lows = bins.edges[:-1]
    nearest = np.unique(np.rint(lows[lows != 0] / step), return_inverse=True)[1]
    masses = np.bincount(nearest, counts[lows != 0])
    return bool(masses.max() > tuning.MOST_ON_ONE_MULTIPLE * masses.sum())
