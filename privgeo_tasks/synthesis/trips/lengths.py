"""Mending the lengths of paired trips, since clusters are too coarse to get short ones right."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.measurements.trips import NoisyTrips
from privgeo_tasks.synthesis.trips import estimates, tuning

PROBES_M = np.array([[0, 0], [1, 0], [-1, 1], [-1, -1]]) / 2  # around a point, so that rounding leaves it inside


@dataclass(frozen=True)
class Lengths:
    """The distribution that trips' lengths should have. It is fitted to noisy counts alone."""

    frame: Frame
    edges_m: Floats
    shares_shorter: Floats  # than each edge

    @classmethod
    def fit(cls, frame: Frame, noisy: NoisyTrips, size: int) -> "Lengths":
        shares = estimates.length_counts(noisy.noisy_lengths, noisy.length_sigma, size) / size
        return cls(frame, noisy.bins.length_edges_m, np.cumulative_sum(shares, include_initial=True))

    def mend(self, origins_m: Floats, paired_m: Floats, drawn_m: Floats, rng: np.random.Generator) -> Floats:
        """Return the paired destinations, moved where needed so that each trip has about the length due to its rank.

        The shortest become round trips, and the others keep their direction. `drawn_m` are the same destinations in
        the order in which they were drawn.
        """
        steps_m = paired_m - origins_m
        lengths_m = np.hypot(*steps_m)
        ranks = np.empty_like(lengths_m)
        ranks[np.argsort(lengths_m + rng.random(len(ranks)) * 1e-6)] = (np.arange(len(ranks)) + 0.5) / len(ranks)
        is_round = ranks < self.shares_shorter[1]
        is_astray = np.abs(ranks - np.interp(lengths_m, self.edges_m, self.shares_shorter)) > tuning.RANK_SLACK
        moved = np.flatnonzero(is_astray & ~is_round)

        east_m, north_m = steps_m[:, moved]
        bearings = np.where(lengths_m[moved] > 0, np.arctan2(north_m, east_m), rng.uniform(0, 2 * np.pi, len(moved)))
        due_m = np.interp(ranks[moved], self.shares_shorter, self.edges_m)
        aims_m = origins_m[:, moved] + due_m * np.array([np.cos(bearings), np.sin(bearings)])
        mended_m = np.where(is_round, origins_m, paired_m)
        mended_m[:, moved] = self._settled(aims_m, tuning.MOST_MISS * due_m, drawn_m)
        return mended_m

    def _settled(self, aims_m: Floats, most_misses_m: Floats, drawn_m: Floats) -> Floats:
        """A place for each aim at which a trip may end: a drawn destination if one is near, or else the aim itself."""
        places_m = drawn_m[:, np.diff(drawn_m, prepend=np.nan).any(axis=0)]  # a station's copies would slow the search
        misses_m, nearest = KDTree(places_m.T, balanced_tree=False).query(aims_m.T)
        settled_m, far = places_m[:, nearest], np.flatnonzero(misses_m > most_misses_m)
        if layer := self.frame.place_on:
            settled_m[:, far] = layer.xy_m[layer.nearest(*aims_m[:, far])[0]].T
            return settled_m
        for step_m in PROBES_M:
            far = far[Territory(self.frame).contains_m(*aims_m[:, far] + step_m[:, None])]
        settled_m[:, far] = aims_m[:, far]
        return settled_m
