"""Stage 3 for trips: fit each end as a layer of points, measure how the ends go together, and pair them."""

import math
from functools import partial

import numpy as np

from privgeo_tasks import checkpoints
from privgeo_tasks.common import partitions
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms import tree
from privgeo_tasks.confidential.mechanisms.trips import Destinations, measure_trips, portions_for
from privgeo_tasks.contract.destination import Destination
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements.trips import trip_numbers
from privgeo_tasks.pipeline.stages.perturb import fit_points
from privgeo_tasks.scores.rulers import X_AXIS, Y_AXIS
from privgeo_tasks.synthesis.points.model import PointModel
from privgeo_tasks.synthesis.trips.coupling import find_clusters, fit_coupling
from privgeo_tasks.synthesis.trips.lengths import Lengths
from privgeo_tasks.synthesis.trips.pairing import Pairing
from privgeo_tasks.workspace.job import Job

SAMPLE_ROWS = 1 << 16

Ends = tuple[PointModel, PointModel]  # of one size


def run(job: Job, ledger: Ledger) -> None:
    frame, curator, end = checkpoints.FRAME.load(job), Curator(job, ledger, "perturb"), job.contract.destination
    assert end, "only a contract with a destination has this stage"
    size = tree.measure_size(curator)
    portions = portions_for(curator, frame, size)
    origins = fit_points(curator, frame, size)
    destinations = fit_points(curator, frame, size, Destinations.of(end, portions))

    rows, seed = origins.model.size, curator.seed("points")
    ends = origins.model, destinations.model.resized(rows)
    samples_m = _draw_ends(ends, range(0, rows, math.ceil(rows / SAMPLE_ROWS)), np.random.default_rng(seed))
    clusters = find_clusters(*samples_m)
    longest_m = math.dist(frame.bounds_m[:2], frame.bounds_m[2:])
    noisy = measure_trips(curator, end, portions, clusters, longest_m, rows)
    pairing = Pairing(clusters, fit_coupling(clusters, *samples_m, noisy, rows))
    # Where each cluster is one station, the coupling already has every length exactly.
    lengths = None if clusters.separates(np.hstack(samples_m)) else Lengths.fit(frame, noisy, rows)

    parts = math.ceil(rows / PARTITION_ROWS)
    checkpoints.LOCATIONS.save(job, parts, partial(_draw_partition, end, ends, pairing, lengths, parts, seed))
    scored = {
        X_AXIS: (origins.x_marks_m, origins.expected_ks),
        Y_AXIS: (origins.y_marks_m, origins.expected_ks),
        end.x_name: (destinations.x_marks_m, destinations.expected_ks),
        end.y_name: (destinations.y_marks_m, destinations.expected_ks),
        end.length_name: (noisy.bins.length_edges_m, noisy.expected_ks(rows)),
    }
    checkpoints.AXIS_MARKS.save(job, {name: marks_m.tolist() for name, (marks_m, _) in scored.items()})
    checkpoints.AXIS_DISTANCES.save(job, {name: distance for name, (_, distance) in scored.items()})


def _draw_ends(ends: Ends, rows: range, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Origins and destinations, not yet paired, each as a row of x and a row of y."""
    return np.array(ends[0].draw(rows, rng)), np.array(ends[1].draw(rows, rng))


def _draw_partition(
    end: Destination, ends: Ends, pairing: Pairing, lengths: Lengths | None, parts: int, seed: int, index: int
) -> partitions.Columns:
    """Pair every `parts`th point of each end, so that each partition spans the whole map and needs no other."""
    rng = np.random.default_rng([seed, index])
    origins_m, destinations_m = _draw_ends(ends, range(index, ends[0].size, parts), rng)
    paired_m = pairing.pair(origins_m, destinations_m, rng)
    if lengths:
        paired_m = lengths.mend(origins_m, paired_m, destinations_m, rng)
    return {"x_m": origins_m[0], "y_m": origins_m[1]} | trip_numbers(end, origins_m, paired_m)
