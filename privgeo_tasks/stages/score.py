"""Stage 6: noisy distances between the records and the release, as it is written."""

from functools import partial

import numpy as np

from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.scoring import measure_distances
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements import checkpoints
from privgeo_tasks.measurements.scores import X_AXIS, Y_AXIS, Ruler, Score, Scores, count_on
from privgeo_tasks.release.reading import Written

SAMPLE_ROWS = 100_000


def run(job: Job, ledger: Ledger) -> None:
    curator, release = Curator(job, ledger, "score"), Written.of(job)
    sample = release.sample(SAMPLE_ROWS)
    rulers = {name: Ruler.of(column, sample.values[name]) for name, column in release.columns.items()}
    expected = checkpoints.load_expected(job.work / "synthesize")
    if job.contract.synthesizes:
        west, south, east, north = release.frame.bounds_m
        rulers |= {X_AXIS: Ruler.over((west, east), sample.x_m), Y_AXIS: Ruler.over((south, north), sample.y_m)}
        expected |= checkpoints.load_expected(job.work / "perturb")
    by_subject = zip(rulers, *release.scan(partial(count_on, rulers)), strict=True)
    released_counts = {subject: np.sum(parts, axis=0) for subject, *parts in by_subject}

    size = max(release.rows, 1)  # noisy, or public
    distances = [
        Score(
            subject,
            statistic,
            noisy_distance=noisy_sum / size,
            sigma=sigma / size,
            expected=expected[subject],
            largest=rulers[subject].largest_distance(released_counts[subject]),
        )
        for (subject, statistic), (noisy_sum, sigma) in measure_distances(
            curator, release.columns, rulers, released_counts
        ).items()
    ]
    Scores(release.rows, distances).save(job.work / "score")
