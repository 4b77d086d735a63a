"""Giving each drawn origin one of the drawn destinations."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.geo.bisection import Bisection
from privgeo_tasks.measurements.trips import NoisyTrips
from privgeo_tasks.synthesis.trips import estimates, tuning
from privgeo_tasks.synthesis.trips.coupling import fit_coupling


@dataclass(frozen=True)
class Pairing:
    """How origins and destinations go together. It is fitted to noisy counts alone."""

    clusters: Bisection
    coupling: Floats  # the expected trips from each cluster to each
    length_edges_m: Floats
    shares_shorter: Floats  # than each edge

    @classmethod
    def fit(
        cls, clusters: Bisection, origins_m: Floats, destinations_m: Floats, noisy: NoisyTrips, size: int
    ) -> "Pairing":
        """Fit a release of `size` trips, given the equal samples of its two ends that `clusters` were made of."""
        shares = estimates.length_counts(noisy.noisy_lengths, noisy.length_sigma, size) / size
        coupling = fit_coupling(clusters, origins_m, destinations_m, noisy, size)
        return cls(clusters, coupling, noisy.bins.length_edges_m, np.cumulative_sum(shares, include_initial=True))

    def pair(self, origins_m: Floats, destinations_m: Floats, rng: np.random.Generator) -> Floats:
        """Return a destination for each origin. Each is one of the given points, so it lies where a point may."""
        wanted = self._wanted_clusters(self.clusters.locate(origins_m), rng)
        paired_m = np.empty_like(destinations_m)
        paired_m[:, np.argsort(wanted)] = destinations_m[:, _shuffled_by(self.clusters.locate(destinations_m), rng)]
        # Copies of a station come in a row, and would slow the search for the nearest.
        places_m = destinations_m[:, np.diff(destinations_m, prepend=np.nan).any(axis=0)]
        return self._with_lengths_mended(origins_m, paired_m, places_m, rng)

    def _wanted_clusters(self, origin_clusters: Indices, rng: np.random.Generator) -> Floats:
        """Each origin's destination cluster, plus a fraction, by systematic sampling from its row of the coupling.

        Origins then take the destinations in this order, so rounding moves a few to the next cluster, which is near.
        """
        wanted, count = np.empty(len(origin_clusters)), len(self.clusters)
        sizes = np.bincount(origin_clusters, minlength=count)
        members = np.split(_shuffled_by(origin_clusters, rng), np.cumsum(sizes)[:-1])
        for rows, trips in zip(members, self.coupling, strict=True):
            before = np.cumulative_sum(trips, include_initial=True)
            quantiles = (np.arange(len(rows)) + rng.random()) / max(len(rows), 1)
            wanted[rows] = np.interp(quantiles * before[-1], before, np.arange(count + 1))
        return wanted

    def _with_lengths_mended(
        self, origins_m: Floats, destinations_m: Floats, places_m: Floats, rng: np.random.Generator
    ) -> Floats:
        """Give each trip about the length that is due to its rank, since clusters do not resolve short trips.

        The shortest become round trips. Any other that is out of place ends at the one of `places_m` that is nearest
        to where it should, in the direction that it had.
        """
        steps_m = destinations_m - origins_m
        lengths_m = np.hypot(*steps_m)
        ranks = np.empty_like(lengths_m)
        ranks[np.argsort(lengths_m + rng.random(len(ranks)) * 1e-6)] = (np.arange(len(ranks)) + 0.5) / len(ranks)
        due_ranks = np.interp(lengths_m, self.length_edges_m, self.shares_shorter)
        moved = np.flatnonzero(np.abs(ranks - due_ranks) > tuning.RANK_SLACK)

        east_m, north_m = steps_m[:, moved]
        bearings = np.where(lengths_m[moved] > 0, np.arctan2(north_m, east_m), rng.uniform(0, 2 * np.pi, len(moved)))
        wanted_m = np.interp(ranks[moved], self.shares_shorter, self.length_edges_m)
        aims_m = origins_m[:, moved] + wanted_m * np.array([np.cos(bearings), np.sin(bearings)])
        mended_m = destinations_m.copy()
        mended_m[:, moved] = places_m[:, KDTree(places_m.T, balanced_tree=False).query(aims_m.T)[1]]
        return np.where(ranks < self.shares_shorter[1], origins_m, mended_m)


def _shuffled_by(groups: Indices, rng: np.random.Generator) -> Indices:
    """The rows in order of their group, and in random order within it."""
    return np.argsort(groups + rng.random(len(groups)))
