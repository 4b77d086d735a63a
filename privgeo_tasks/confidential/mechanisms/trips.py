"""How the two ends of trips go together: a noisy histogram of lengths, and a noisy table of flows between zones.

Neighbours differ by one privacy unit, which has at most m records, and a record is a whole trip. The bins are public,
and a trip's bin depends on that trip alone. So it adds 1 to one cell of each table, even if it ends where it starts,
and each has an L1 sensitivity of m. The noise is discrete Laplace (Ghosh, Roughgarden and Sundararajan 2009).
"""

import math
from dataclasses import dataclass, field
from functools import partial

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.confidential.curator import Curator, Question
from privgeo_tasks.confidential.mechanisms.locations import Location
from privgeo_tasks.contract.destination import Destination
from privgeo_tasks.geo.bisection import Bisection
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.measurements.cells import NoisySize, laplace_variance
from privgeo_tasks.measurements.trips import CHARGE, NoisyTrips, Portions, TripBins
from privgeo_tasks.privacy.measurement import Measurement


@dataclass(frozen=True)
class Destinations(Location):
    """Where trips end, as a location to count. It is paid for apart from the origins, so a record has one point."""

    portions: Portions = field(default_factory=Portions)

    @classmethod
    def of(cls, end: Destination, portions: Portions) -> "Destinations":
        return cls("destination ", partial(_coordinates_m, end), end.numbers, portions)

    def measurement(self, curator: Curator, name: str, sensitivity: float = 1) -> Measurement:
        portion = {"tree": self.portions.tree, "cells": self.portions.cells}[name]
        return Measurement(self.prefix + name, CHARGE, portion, sensitivity * curator.count_sensitivity(CHARGE))


def portions_for(curator: Curator, frame: Frame, size: NoisySize) -> Portions:
    """Divide the charge, going by the public layer and the noisy size. A few stations leave more for the flows."""
    if not frame.place_on:
        return Portions()
    whole_scale = curator.scale(Measurement(CHARGE, CHARGE, 1, curator.count_sensitivity(CHARGE)))
    return Portions.for_sites(len(frame.place_on), size.count, whole_scale)


def measure_trips(
    curator: Curator, end: Destination, portions: Portions, clusters: Bisection, longest_m: float, trips: int
) -> NoisyTrips:
    """Count the trips by length and by pair of zones. The last four arguments must come of noisy answers alone."""
    sensitivity = curator.count_sensitivity(CHARGE)
    lengths = Measurement("trip lengths", CHARGE, portions.lengths, sensitivity)
    flows = Measurement("trip flows", CHARGE, portions.flows, sensitivity)
    length_sigma, flow_sigma = (math.sqrt(laplace_variance(curator.scale(each))) for each in (lengths, flows))
    bins = curator.choose("trip bins", TripBins.fit(clusters, longest_m, trips, length_sigma, flow_sigma))
    exact_lengths, exact_flows = curator.total(partial(bins.count, end), end.numbers)
    zones = b"".join(array.tobytes() for array in (bins.zones.cut_parts, bins.zones.normals, bins.zones.offsets_m))
    noisy_lengths, noisy_flows = curator.answer(
        [Question(lengths, exact_lengths, bins.length_edges_m.tobytes()), Question(flows, exact_flows, zones)]
    )
    return NoisyTrips(bins, noisy_lengths, length_sigma, noisy_flows, flow_sigma)


def _coordinates_m(end: Destination, records: Records) -> tuple[Floats, Floats]:
    return records.values[end.x_name], records.values[end.y_name]
