"""Noisy distances between the records and a release that is already fixed.

Each statistic is n times a distance, where n counts the records, less those with no value in a column that is not
nullable. With F the release's distribution, adding or removing a record with value v moves n × (real − F) by the
indicator of v minus F. That is at most 1 at any point of the CDF, and at most 2 in L1. Replacing a record moves it by
the difference of two indicators, which is no more. So n × KS, n × Wasserstein on a unit range, and n × total variation
each move by at most 1 a record. They are worked out in integers and floored once, which keeps that bound.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from privgeo_tasks.common.arrays import Counts
from privgeo_tasks.confidential.curator import Curator, Question
from privgeo_tasks.contract import Column
from privgeo_tasks.scores.budget import GATED, WASSERSTEIN, ScoreBudget
from privgeo_tasks.scores.joint.layouts import Layout
from privgeo_tasks.scores.results import Statistic
from privgeo_tasks.scores.rulers import Ruler, gaps
from privgeo_tasks.scores.scorecard import NoisyDistances, NoisyTables, Scorecard

WIDTH_STEPS = 1 << 40


def measure_scores(
    curator: Curator, budget: ScoreBudget, columns: Mapping[str, Column], scorecard: Scorecard, released: list[Counts]
) -> tuple[NoisyDistances, NoisyTables]:
    """Count the records on the scorecard, in one pass, and compare them with the release's tables, with noise."""
    real_histograms, real_tables = scorecard.split(curator.total(scorecard.count, columns))
    histograms, tables = scorecard.split(released)
    return (
        _measure_distances(curator, budget, scorecard.rulers, real_histograms, histograms),
        _measure_joint(curator, budget, scorecard.layouts.each, real_tables, tables),
    )


def _measure_distances(
    curator: Curator,
    budget: ScoreBudget,
    rulers: Mapping[str, Ruler],
    real: Mapping[str, Counts],
    released: Mapping[str, Counts],
) -> NoisyDistances:
    """Each subject's noisy distances. A record moves each by at most 1, so k of them have an L2 sensitivity of √k."""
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


def _measure_joint(
    curator: Curator, budget: ScoreBudget, layouts: Sequence[Layout], real: list[Counts], released: list[Counts]
) -> NoisyTables:
    """Each layout's noisy statistic. Each layout derives its own sensitivity."""
    questions = [
        Question(budget.declare(layout.name, layout.sensitivity(ours)), layout.statistic(theirs, ours), ours.tobytes())
        for layout, theirs, ours in zip(layouts, real, released, strict=True)
    ]
    sigmas = [curator.scale(question.measurement) for question in questions]
    return list(zip(curator.answer(questions), sigmas, strict=True))


def exact_distances(ruler: Ruler, real: Counts, released: Counts) -> dict[Statistic, int]:
    """n times each distance between two histograms: total variation for categories, or else KS and Wasserstein."""
    if not released.any():
        released = np.ones_like(released)
    size = int(released.sum())
    if ruler.edges is None:
        return {"total_variation": np.abs(gaps(real, released)).sum() // (2 * size)}
    cumulative = np.abs(np.cumsum(gaps(real, released)))
    marks = np.rint((ruler.edges - ruler.edges[0]) / np.ptp(ruler.edges) * WIDTH_STEPS).astype(np.int64)
    area = (cumulative[1:-1] * np.diff(marks).astype(object)).sum()
    return {"ks": cumulative.max() // size, "wasserstein": area // (size * WIDTH_STEPS)}
