"""What is asked about trips, besides where each end lies: how long they are, and which zones they join."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts, Floats, Indices
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.contract.destination import Destination
from privgeo_tasks.geo.bisection import Bisection

CHARGE = "trips"
ROUND_TRIP_M = 1.0  # a shorter trip ends where it starts
SHORT_TRIP_M = 16.0  # from here up, each bin of lengths is a fixed ratio wider than the last
MOST_ZONES = 128
MOST_BINS_PER_DOUBLING = 8

# Chosen as synthesis/trips/tuning.py describes. Any values are equally private.
TREE_PORTION, LENGTHS_PORTION, CELLS_PORTION = 0.05, 0.09, 0.6
"""The charge's parts for the destinations' regions, the lengths and the destinations' cells. Flows get the rest."""
SITE_ERROR = 0.005
"""Where trips can end at only a few public sites, their counts get just enough for about this relative error."""
TRIPS_PER_FLOW_SIGMAS = 3
"""There are so many zones that the mean flow between two is this many times its noise."""
LENGTH_BIN_COARSENESS = 5
"""The bins to each doubling of length are √(trips / noise) over this."""


@dataclass(frozen=True)
class Portions:
    """How the charge is divided."""

    tree: float = TREE_PORTION
    cells: float = CELLS_PORTION
    lengths: float = LENGTHS_PORTION

    @classmethod
    def for_sites(cls, sites: int, noisy_size: int, whole_scale: float) -> "Portions":
        """The portions where every trip ends at one of so many sites. `whole_scale` is λ, given the whole charge."""
        return cls(cells=min(CELLS_PORTION, sites * whole_scale / max(noisy_size, 1) / SITE_ERROR))

    @property
    def flows(self) -> float:
        return 1 - self.tree - self.cells - self.lengths


@dataclass(frozen=True)
class TripBins:
    """The public bins in which trips are counted."""

    zones: Bisection
    length_edges_m: Floats  # the first bin holds round trips, and the last anything longer too

    @classmethod
    def fit(
        cls, clusters: Bisection, longest_m: float, trips: int, length_sigma: float, flow_sigma: float
    ) -> "TripBins":
        """Bins as fine as the noise allows, for about so many trips. Each zone is a union of `clusters`."""
        zone_count = np.clip(round(math.sqrt(trips / flow_sigma / TRIPS_PER_FLOW_SIGMAS)), 1, MOST_ZONES)
        per_doubling = np.clip(math.sqrt(trips / length_sigma) / LENGTH_BIN_COARSENESS, 1, MOST_BINS_PER_DOUBLING)
        longest_m = max(longest_m, 2 * SHORT_TRIP_M)
        edges_m = np.geomspace(SHORT_TRIP_M, longest_m, 1 + round(per_doubling * math.log2(longest_m / SHORT_TRIP_M)))
        return cls(clusters.coarsened(int(zone_count)), np.array([0, ROUND_TRIP_M, *edges_m]))

    def length_bins(self, lengths_m: Floats) -> Indices:
        return np.searchsorted(self.length_edges_m[1:-1], lengths_m, "right")

    def count(self, end: Destination, records: Records) -> list[Counts]:
        """The trips in each bin of length, and from each zone to each. A record adds 1 to one cell of either."""
        zone_count = len(self.zones)
        origins, destinations = map(self.zones.locate, ends_m(end, records))
        return [
            np.bincount(self.length_bins(records.values[end.length_name]), minlength=len(self.length_edges_m) - 1),
            np.bincount(origins * zone_count + destinations, minlength=zone_count**2).reshape(zone_count, -1),
        ]


@dataclass(frozen=True)
class NoisyTrips:
    """The noisy counts in `TripBins`, each with the standard deviation of its noise."""

    bins: TripBins
    noisy_lengths: Counts
    length_sigma: float
    noisy_flows: Counts  # origin's zone × destination's zone
    flow_sigma: float

    def expected_ks(self, trips: int) -> float:
        """The KS distance of lengths that the noise is likely to cause."""
        return self.length_sigma * math.sqrt(len(self.noisy_lengths)) / trips


def given_numbers(contract: Contract, bounds_m: Sequence[float]) -> dict[str, Column]:
    """The numbers of the second end, if there is one, with the bounds that the attribute model needs."""
    west_m, south_m, east_m, north_m = bounds_m
    bounds = (west_m, east_m), (south_m, north_m), (0, math.dist(bounds_m[:2], bounds_m[2:]))
    return {name: Column(type="number", bounds=each) for name, each in zip(contract.trip_numbers, bounds, strict=False)}


def ends_m(end: Destination, records: Records) -> tuple[Floats, Floats]:
    """The trips' origins and their destinations, each as a row of x and a row of y."""
    return np.array([records.x_m, records.y_m]), np.array([records.values[end.x_name], records.values[end.y_name]])


def trip_numbers(end: Destination, origins_m: Floats, destinations_m: Floats) -> dict[str, Floats]:
    """The three numbers by which `Records` hold the second end, from both ends as `ends_m` gives them."""
    east_m, north_m = destinations_m - origins_m
    lengths_m = np.sqrt(east_m * east_m + north_m * north_m)  # unlike `hypot`, the same on every processor
    return {end.x_name: destinations_m[0], end.y_name: destinations_m[1], end.length_name: lengths_m}
