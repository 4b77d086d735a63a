"""What else is wrong with a layer that has already been refused, as far as can be told with no CRS or extent."""

from collections import Counter
from dataclasses import replace

import numpy as np

from privgeo_tasks.confidential.ingest import features
from privgeo_tasks.confidential.ingest.opening import open_source
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import projection
from privgeo_tasks.methods import method_of
from privgeo_tasks.readers.source import WKB
from privgeo_tasks.workspace.job import Job

WIDEST_DEGREES = 90


def geometry_causes(job: Job) -> list[str]:
    """List the faults of the geometry in the source's first batch only, so that the refusal stays quick."""
    contract, counts = job.contract, Counter[str]()
    in_degrees = contract.model_copy(update={"source": contract.source.model_copy(update={"crs": projection.LONLAT})})
    for attempt in (job, replace(job, contract=in_degrees)):
        try:
            source = open_source(attempt)
            batch = next(source.batches({}), {})
            if WKB not in batch:
                return []
            _, xy = features.from_wkb(batch[WKB], counts)
        except InputError:
            continue
        causes = features.causes_in(counts, contract)
        if method_of(contract).moves_vertices and source.crs.is_geographic and _spans_globe(xy):
            causes.append("The layer spans much of the globe, and no one map keeps distances over that.")
        return causes
    return []


def _spans_globe(xy: np.ndarray) -> bool:
    """Whether the positions could be degrees, and cover too many longitudes whichever way round they are measured."""
    could_be_degrees = len(xy) and (np.abs(xy) <= (180, 90)).all()
    return bool(could_be_degrees and min(np.ptp(xy[:, 0]), np.ptp(xy[:, 0] % 360)) > WIDEST_DEGREES)
