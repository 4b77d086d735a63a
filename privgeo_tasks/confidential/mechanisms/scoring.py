"""Noisy distances between the records and a release that is already fixed.

Each statistic is n times a distance, where n counts the records, less those with no value in a column that is not
nullable. With F the release's distribution, adding or removing a record with value v moves n × (real − F) by the
indicator of v minus F. That is at most 1 at any point of the CDF, and at most 2 in L1. Replacing a record moves it by
the difference of two indicators, which is no more. So n × KS, n × Wasserstein on a unit range, and n × total variation
each move by at most 1 a record. They are worked out in integers and floored once, which keeps that bound.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from privgeo_tasks.common.arrays import Counts
from privgeo_tasks.confidential.curator import Curator, Question
from privgeo_tasks.contract import Column
from privgeo_tasks.scores.budget import GATED, WASSERSTEIN, ScoreBudget
from privgeo_tasks.scores.results import Statistic
from privgeo_tasks.scores.rulers import Ruler, count_on, gaps
from privgeo_tasks.scores.spatial import ScoreLayouts

WIDTH_STEPS = 1 << 40

Key = tuple[str, Statistic]


def measure_distances(
    curator: Curator,
    budget: ScoreBudget,
    columns: Mapping[str, Column],
    rulers: Mapping[str, Ruler],
    released: Mapping[str, Counts],
) -> dict[Key, tuple[int, float]]:
    """For each subject and statistic: n times the distance, with noise, and that noise's σ."""
    real = dict(zip(rulers, curator.total(partial(count_on, rulers), columns), strict=True))
    exact = {
        (subject, statistic): value
        for subject, ruler in rulers.items()
        for statistic, value in exact_distances(ruler, real[subject], released[subject]).items()
    }
    groups = {
        GATED: [key for key in exact if key[1] != "wasserstein"],
        WASSERSTEIN: [key for key in exact if key[1] == "wasserstein"],
    }
    asked = b"".join(released[subject].tobytes() for subject in rulers)
    questions = [
        Question(budget.declare(name, math.sqrt(len(keys))), np.array([exact[key] for key in keys]), asked)
        for name, keys in groups.items()
        if keys
    ]
    return {
        key: (int(answer), curator.scale(question.measurement))
        for question, answers in zip(questions, curator.answer(questions), strict=True)
        for key, answer in zip(groups[question.measurement.name], answers, strict=True)
    }


def measure_spatial(
    curator: Curator,
    budget: ScoreBudget,
    columns: Mapping[str, Column],
    layouts: ScoreLayouts,
    released: Sequence[Counts],
) -> list[tuple[Counts, float]]:
    """For each layout: its statistic with noise, and that noise's σ. Each layout derives its own sensitivity."""
    questions = [
        Question(
            budget.declare(layout.name, layout.sensitivity(ours)),
            layout.statistic(real, ours),
            ours.tobytes(),
        )
        for layout, real, ours in zip(layouts.each, curator.total(layouts.count, columns), released, strict=True)
    ]
    sigmas = [curator.scale(question.measurement) for question in questions]
    return list(zip(curator.answer(questions), sigmas, strict=True))


def exact_distances(ruler: Ruler, real: Counts, released: Counts) -> dict[Statistic, int]:
    if not released.any():
        released = np.ones_like(released)
    size = int(released.sum())
    if ruler.edges is None:
        return {"total_variation": np.abs(gaps(real, released)).sum() // (2 * size)}
    cumulative = np.abs(np.cumsum(gaps(real, released)))
    marks = np.rint((ruler.edges - ruler.edges[0]) / np.ptp(ruler.edges) * WIDTH_STEPS).astype(np.int64)
    area = (cumulative[1:-1] * np.diff(marks).astype(object)).sum()
    return {"ks": cumulative.max() // size, "wasserstein": area // (size * WIDTH_STEPS)}
