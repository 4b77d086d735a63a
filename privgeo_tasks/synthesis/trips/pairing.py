"""Giving each drawn origin one of the drawn destinations."""

from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.geo.bisection import Bisection


@dataclass(frozen=True)
class Pairing:
    """How origins and destinations go together. It is fitted to noisy counts alone."""

    clusters: Bisection
    coupling: Floats  # the expected trips from each cluster to each

    def pair(self, origins_m: Floats, destinations_m: Floats, rng: np.random.Generator) -> Floats:
        """Return the destinations in another order, so that each belongs to the origin in its place."""
        wanted = self._wanted_clusters(self.clusters.locate(origins_m), rng)
        paired_m = np.empty_like(destinations_m)
        paired_m[:, np.argsort(wanted)] = destinations_m[:, _shuffled_by(self.clusters.locate(destinations_m), rng)]
        return paired_m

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


def _shuffled_by(groups: Indices, rng: np.random.Generator) -> Indices:
    """The rows in order of their group, and in random order within it."""
    return np.argsort(groups + rng.random(len(groups)))
