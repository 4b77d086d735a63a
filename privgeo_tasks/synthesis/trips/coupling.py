"""The expected number of trips from each cluster of points to each other one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.common.ragged import sum_by
from privgeo_tasks.geo.bisection import SAME_PLACE_M, Bisection
from privgeo_tasks.measurements.trips import NoisyTrips, TripBins
from privgeo_tasks.synthesis.trips import estimates, tuning

LEAST_COUNT = 1e-3  # of any target, so that no noisy zero leaves a point with nowhere to go

Margin = tuple[Indices, Floats]  # each route's group, and the count that each group should have


@dataclass(frozen=True)
class Routes:
    """Each way that a trip can go: from a cluster, to a cluster, with a length in one bin.

    Two clusters have one route, of about the distance between them. A cluster has one to itself for every length.
    """

    origins: Indices
    destinations: Indices
    length_bins: Indices
    shares: Floats  # of the trips between those clusters, before any fit

    @classmethod
    def among(cls, centres_m: Floats, variances_m2: Floats, bins: TripBins) -> "Routes":
        """The routes among clusters, given their centres and their points' mean squared distances from those."""
        origins, destinations = np.nonzero(~np.eye(len(variances_m2), dtype=bool))
        between_m2 = np.square(centres_m[:, origins] - centres_m[:, destinations]).sum(axis=0)
        lengths_m = np.sqrt(between_m2 + (variances_m2[origins] + variances_m2[destinations]) / 2)
        # Two points of one cluster are a Rayleigh distance apart.
        longer = np.exp(-(bins.length_edges_m**2) / (2 * variances_m2[:, None] + SAME_PLACE_M**2))
        inner_shares = -np.diff(longer) * (1 - tuning.ROUND_TRIP_PRIOR)
        inner_shares[:, 0] += tuning.ROUND_TRIP_PRIOR
        clusters, inner_bins = np.nonzero(inner_shares > 1e-9)
        return cls(
            np.append(origins, clusters),
            np.append(destinations, clusters),
            np.append(bins.length_bins(lengths_m), inner_bins),
            np.append(np.ones(len(origins)), inner_shares[clusters, inner_bins]),
        )


def find_clusters(origins_m: Floats, destinations_m: Floats) -> Bisection:
    """Group samples of both ends in one set of small clusters."""
    count = min(tuning.CLUSTERS, origins_m.shape[1] // tuning.TRIPS_PER_CLUSTER)
    return Bisection.fit(np.hstack([origins_m, destinations_m]), count)


def fit_coupling(
    clusters: Bisection, origins_m: Floats, destinations_m: Floats, noisy: NoisyTrips, size: int
) -> Floats:
    """The trips from each cluster to each, in a release of `size` whose ends are spread like the given samples.

    The first fit is a gravity model, whose decay with distance gives the noisy lengths (Wilson 1967). The noisy flows
    between zones are shrunk toward that, and the second fit meets them too.
    """
    points_m = np.hstack([origins_m, destinations_m])
    centres_m, members = clusters.centres_m(points_m), clusters.locate(points_m)
    variances_m2 = np.bincount(members, np.square(points_m - centres_m[:, members]).sum(axis=0)) / np.bincount(members)
    routes = Routes.among(centres_m, variances_m2, noisy.bins)
    leaving, arriving = (np.bincount(end, minlength=len(clusters)) * size / len(end) for end in np.split(members, 2))
    margins = [
        (routes.length_bins, estimates.length_counts(noisy.noisy_lengths, noisy.length_sigma, size)),
        (routes.destinations, arriving),
        (routes.origins, leaving),
    ]
    counts = _fit_proportionally(routes.shares * leaving[routes.origins] * arriving[routes.destinations], margins)

    zones, shape = noisy.bins.zones.locate(centres_m), noisy.noisy_flows.shape
    zone_pairs = np.ravel_multi_index((zones[routes.origins], zones[routes.destinations]), shape)
    expected = sum_by(zone_pairs, counts, noisy.noisy_flows.size).reshape(shape)
    flows = estimates.flow_counts(noisy.noisy_flows, noisy.flow_sigma, expected)
    counts = _fit_proportionally(counts, [(zone_pairs, flows.ravel()), *margins])
    pairs = routes.origins * len(clusters) + routes.destinations
    return sum_by(pairs, counts, len(clusters) ** 2).reshape(len(clusters), -1)


def _fit_proportionally(counts: Floats, margins: Sequence[Margin]) -> Floats:
    """Scale the counts to each margin in turn (Deming and Stephan 1940). The last margin is met exactly."""
    counts = counts + LEAST_COUNT**3
    for _ in range(tuning.FITTING_ROUNDS):
        for groups, targets in margins:
            sums = sum_by(groups, counts, len(targets))
            counts *= (np.maximum(targets, LEAST_COUNT) / np.where(sums > 0, sums, 1))[groups]
    return counts
