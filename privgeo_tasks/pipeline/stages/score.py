"""Stage 6: noisy distances between the records and the release, as it is written."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from privgeo_tasks import checkpoints
from privgeo_tasks.columns.records import Records
from privgeo_tasks.common import files
from privgeo_tasks.common.arrays import Counts
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms.displacement import placed_as_released
from privgeo_tasks.confidential.mechanisms.scoring import measure_distances, measure_spatial
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.methods import method_of
from privgeo_tasks.release import preview
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.scores.budget import CHARGE, ScoreBudget, linked_columns
from privgeo_tasks.scores.results import Score, Scores
from privgeo_tasks.scores.rulers import Ruler, count_on
from privgeo_tasks.scores.spatial import ScoreLayouts
from privgeo_tasks.scores.spatial.moran import Lattices
from privgeo_tasks.workspace.job import Job

SAMPLE_ROWS = 100_000


def run(job: Job, ledger: Ledger) -> None:
    contract, curator, release = job.contract, Curator(job, ledger, "score"), WrittenRelease.of(job)
    sample, rows = release.sample(SAMPLE_ROWS), release.rows  # noisy, or public
    preview.save(job, sample)
    columns = {name: release.columns[name] for name in contract.columns}  # areas follow from the points
    if not rows or not (columns or method_of(contract).scores_locations):
        checkpoints.SCORES.save(job, Scores(rows, []))
        return

    budget = ScoreBudget(contract, curator.charges[CHARGE], rows)
    rulers = {name: Ruler.of(column, sample.values[name]) for name, column in columns.items()}
    expected, moran_sigma = checkpoints.COLUMN_DISTANCES.load(job), 0.0
    if method_of(contract).scores_locations:
        rulers |= {axis: Ruler.at(marks) for axis, marks in checkpoints.AXIS_MARKS.load(job).items()}
        expected |= checkpoints.AXIS_DISTANCES.load(job)
        moran_sigma = budget.sigma(Lattices.name, 1)
    if method_of(contract).keeps_features and linked_columns(contract):
        curator = placed_as_released(curator, release.frame)
    layouts = ScoreLayouts.of(contract, sample, rows, moran_sigma)
    tables = [np.sum(parts, axis=0) for parts in zip(*release.scan(partial(_count, rulers, layouts)), strict=True)]
    rulers, layouts, tables = curator.choose("scores", (rulers, layouts, tables), about=files.digest_file(release.path))
    released = dict(zip(rulers, tables, strict=False))

    distances, measured = [], measure_distances(curator, budget, columns, rulers, released)
    for (subject, statistic), (noisy_sum, sigma) in measured.items():
        present_share = 1 - int(released[subject][0]) / rows
        distances.append(
            Score(
                subject,
                statistic,
                noisy_distance=noisy_sum / rows,
                sigma=sigma / rows,
                expected=expected[subject] if present_share else 0,  # no noise excuses the loss of every value
                largest=rulers[subject].largest_distance(released[subject]),
                present_share=present_share,
            )
        )
    layout_tables = tables[len(rulers) :]
    answers = measure_spatial(curator, budget, columns, layouts, layout_tables)
    spatial = [
        score
        for layout, table, (noisy, sigma) in zip(layouts.each, layout_tables, answers, strict=True)
        for score in layout.scores(noisy, sigma, table, expected)
    ]
    checkpoints.SCORES.save(job, Scores(rows, distances, spatial))


def _count(rulers: Mapping[str, Ruler], layouts: ScoreLayouts, records: Records) -> list[Counts]:
    return count_on(rulers, records) + layouts.count(records)
