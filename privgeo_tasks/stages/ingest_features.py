"""Stage 1 of `displace` and `public`. A refusal names all that is wrong with the layer, not only the first thing."""

from privgeo_tasks.confidential.features import UnusableGeometry
from privgeo_tasks.confidential.survey import geometry_causes
from privgeo_tasks.errors import InputError
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.stages import ingest


def run(job: Job, ledger: Ledger) -> None:
    try:
        ingest.run(job, ledger)
    except UnusableGeometry:
        raise
    except InputError as error:
        causes = geometry_causes(job)
        if not causes:
            raise
        raise InputError(" ".join([error.message, "Also:", *causes]), error.detail) from error
