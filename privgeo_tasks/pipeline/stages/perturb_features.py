"""Stage 3 of `displace` and `public`: each feature's vertices, with noise or as they are."""

import numpy as np

from privgeo_tasks import checkpoints
from privgeo_tasks.checkpoints.shapes import save_shapes
from privgeo_tasks.common import partitions
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms.displacement import release_shapes
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements.lattice import MEDIAN_DISTANCE_SIGMAS
from privgeo_tasks.methods import method_of
from privgeo_tasks.workspace.job import Job


def run(job: Job, ledger: Ledger) -> None:
    folder, geometry, rows = job.work / "perturb", job.contract.geometry, partitions.PARTITION_ROWS
    shapes = release_shapes(Curator(job, ledger, "perturb"), Frame.load(job.work / "ingest"))
    save_shapes(folder, shapes)
    places = shapes.places()
    for index, start in enumerate(range(0, shapes.structure.feature_count, rows)):
        part = {name: values[start : start + rows] for name, values in places.items()}
        partitions.write(partitions.path_of(folder, index), part)
    checkpoints.save_expected(folder, {})
    if method_of(job.contract).moves_vertices:
        least, median, greatest = np.quantile(shapes.sigma_m, [0, 0.5, 1]).tolist()
        facts = {"sigma_m": median, "least_sigma_m": least, "greatest_sigma_m": greatest}
        facts["typical_displacement_m"] = MEDIAN_DISTANCE_SIGMAS * median
        if method_of(job.contract).has_own_draws:  # the certificate promises more only of a release that says so
            facts["own_draws"] = True
        checkpoints.save_facts(folder, {"radius_m": geometry.radius_m, "protect": geometry.protect} | facts)
