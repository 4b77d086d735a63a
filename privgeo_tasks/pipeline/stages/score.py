"""Stage 6: noisy distances between the records and the release, as it is written."""

from threadpoolctl import threadpool_limits

from privgeo_tasks import checkpoints
from privgeo_tasks.common import files
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms.displacement import placed_as_released
from privgeo_tasks.confidential.mechanisms.scoring import measure_scores
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.methods import method_of
from privgeo_tasks.release import preview
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.scores.budget import CHARGE, ScoreBudget, linked_columns
from privgeo_tasks.scores.results import Scores
from privgeo_tasks.scores.rulers import add_up
from privgeo_tasks.scores.scorecard import Scorecard
from privgeo_tasks.workspace.job import Job

SAMPLE_ROWS = 100_000


def run(job: Job, ledger: Ledger) -> None:
    """Count the release on a scorecard made from it, then measure how far the records lie from those counts."""
    contract, method = job.contract, method_of(job.contract)
    curator, release = Curator(job, ledger, "score"), WrittenRelease.of(job)
    sample, rows = release.sample(SAMPLE_ROWS), release.rows  # noisy, or public
    preview.save(job, sample)
    columns = {name: release.columns[name] for name in contract.columns}  # areas follow from the points
    if not rows or not (columns or method.scores_locations):
        checkpoints.SCORES.save(job, Scores(rows, []))
        return

    axes, expected = {}, checkpoints.COLUMN_DISTANCES.load(job)
    if method.scores_locations:
        axes, expected = checkpoints.AXIS_MARKS.load(job), expected | checkpoints.AXIS_DISTANCES.load(job)
    if method.keeps_features and linked_columns(contract):
        curator = placed_as_released(curator, release.frame)

    budget = ScoreBudget(contract, curator.charges[CHARGE], rows)
    scorecard = Scorecard.of(budget, columns, sample, axes)
    with threadpool_limits(1):  # the workers already fill the cores, and BLAS's own threads would only spin
        released = add_up(release.scan(scorecard.count))
        scorecard, released = curator.choose("scores", (scorecard, released), about=files.digest_file(release.path))
        noisy = measure_scores(curator, budget, columns | contract.trip_numbers, scorecard, released)
    checkpoints.SCORES.save(job, scorecard.scores(rows, released, noisy, expected))
