"""All that a release is scored on, and how noisy answers become its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts
from privgeo_tasks.contract import Column
from privgeo_tasks.scores.budget import ScoreBudget
from privgeo_tasks.scores.joint.layouts import ScoreLayouts
from privgeo_tasks.scores.joint.moran import Lattices
from privgeo_tasks.scores.results import Score, Scores, Statistic
from privgeo_tasks.scores.rulers import Ruler, add_up

NoisyDistances = dict[tuple[str, Statistic], tuple[int, float]]  # by subject: n times the distance, and the noise's σ
NoisyTables = list[tuple[Counts, float]]  # for each layout: its statistic, and the noise's σ


@dataclass(frozen=True)
class Scorecard:
    """A ruler for each column and axis, and the layouts of the joint scores. All come from the release alone."""

    rulers: dict[str, Ruler]
    layouts: ScoreLayouts

    @classmethod
    def of(
        cls, budget: ScoreBudget, columns: Mapping[str, Column], sample: Records, axes: Mapping[str, Sequence[float]]
    ) -> Self:
        """The scorecard for a sample of a release. `axes` has each axis's edges, where locations are scored."""
        rulers = {name: Ruler.of(name, column, sample) for name, column in columns.items()}
        rulers |= {axis: Ruler.at(axis, np.array(edges)) for axis, edges in axes.items()}
        moran_sigma = budget.sigma(Lattices.name, 1) if axes else 0
        return cls(rulers, ScoreLayouts.of(budget.contract, sample, budget.rows, moran_sigma))

    def count(self, records: Records) -> list[Counts]:
        """A table for each ruler, and then one for each layout. Tables of different rows add up."""
        return add_up(
            [ruler.count(block) for ruler in self.rulers.values()] + self.layouts.count(block)
            for block in records.blocks()
        )

    def split(self, tables: list[Counts]) -> tuple[dict[str, Counts], list[Counts]]:
        """The tables of `count`, parted into the rulers' histograms, by subject, and the layouts' tables."""
        return dict(zip(self.rulers, tables, strict=False)), tables[len(self.rulers) :]

    def scores(
        self,
        rows: int,
        released: list[Counts],
        noisy: tuple[NoisyDistances, NoisyTables],
        expected: Mapping[str, float],
    ) -> Scores:
        """The noisy answers as scores. `expected` is the distance that noise is likely to cause in each subject."""
        (histograms, tables), (noisy_distances, noisy_tables) = self.split(released), noisy
        scores = Scores(rows, [])
        for (subject, statistic), (noisy_sum, sigma) in noisy_distances.items():
            present_share = 1 - int(histograms[subject][0]) / rows
            excused = expected[subject] if present_share else 0  # no noise excuses the loss of every value
            largest = self.rulers[subject].largest_distance(histograms[subject])
            score = Score(subject, statistic, noisy_sum / rows, sigma / rows, excused, largest, present_share)
            scores.distances.append(score)
        for layout, table, (answer, sigma) in zip(self.layouts.each, tables, noisy_tables, strict=True):
            scores.spatial.extend(layout.scores(answer, sigma, table, expected))
        return scores
