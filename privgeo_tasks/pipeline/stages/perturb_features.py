"""Stage 3 of `displace` and `public`: each feature's vertices, with noise or as they are."""

import math
from functools import partial

import numpy as np

from privgeo_tasks import checkpoints
from privgeo_tasks.checkpoints.shapes import save_shapes
from privgeo_tasks.common import partitions
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms.displacement import release_shapes
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements.lattice import MEDIAN_DISTANCE_SIGMAS
from privgeo_tasks.methods import method_of
from privgeo_tasks.workspace.job import Job


def run(job: Job, ledger: Ledger) -> None:
    """Release the shapes, and save each feature's place and the size of the noise."""
    geometry = job.contract.geometry
    shapes = release_shapes(Curator(job, ledger, "perturb"), checkpoints.FRAME.load(job))
    save_shapes(job, shapes)
    count = math.ceil(shapes.structure.feature_count / partitions.PARTITION_ROWS)
    checkpoints.LOCATIONS.save(job, count, partial(_partition, shapes.places))
    if method_of(job.contract).moves_vertices:
        least, median, greatest = np.quantile(shapes.sigma_m, [0, 0.5, 1]).tolist()
        facts = {"sigma_m": median, "least_sigma_m": least, "greatest_sigma_m": greatest}
        facts["typical_displacement_m"] = MEDIAN_DISTANCE_SIGMAS * median
        if method_of(job.contract).has_own_draws:  # the certificate promises more only of a release that says so
            facts["own_draws"] = True
        checkpoints.NOISE_FACTS.save(job, {"radius_m": geometry.radius_m, "protect": geometry.protect} | facts)


def _partition(places: partitions.Columns, index: int) -> partitions.Columns:
    rows = slice(index * partitions.PARTITION_ROWS, (index + 1) * partitions.PARTITION_ROWS)
    return {name: values[rows] for name, values in places.items()}
