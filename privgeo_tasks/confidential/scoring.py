"""Noisy distances between the records and a release that is already fixed.

Each statistic is n times a distance, where n counts the records that have a value. With F the release's
distribution, adding or removing a record with value v moves n × (real − F) by the indicator of v minus F. That is
at most 1 at any point of the CDF, and at most 2 in L1. Replacing a record moves it by the difference of two
indicators, which is no more. So n × KS, n × Wasserstein on a unit range, and n × total variation each move by at
most 1 a record. They are worked out in integers and floored once, which keeps that bound.
"""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from privgeo_tasks.confidential.curator import Counts, Curator, Question
from privgeo_tasks.contract import Column
from privgeo_tasks.measurements.scores import Ruler, Statistic, count_on
from privgeo_tasks.privacy.measurement import Measurement

CHARGE = "scores"
GATED_PORTION = 0.85  # the rest goes to Wasserstein, which is only reported
WIDTH_STEPS = 1 << 40

Key = tuple[str, Statistic]


def measure_distances(
    curator: Curator, columns: Mapping[str, Column], rulers: Mapping[str, Ruler], released: Mapping[str, Counts]
) -> dict[Key, tuple[int, float]]:
    """For each subject and statistic: n times the distance, with noise, and that noise's σ."""
    real = dict(zip(rulers, curator.total(partial(count_on, rulers), columns), strict=True))
    exact = {
        (subject, statistic): value
        for subject, ruler in rulers.items()
        for statistic, value in exact_distances(ruler, real[subject], released[subject]).items()
    }
    groups = {
        "gated scores": [key for key in exact if key[1] != "wasserstein"],
        "wasserstein scores": [key for key in exact if key[1] == "wasserstein"],
    }
    gated_portion = GATED_PORTION if groups["wasserstein scores"] else 1
    asked = b"".join(released[subject].tobytes() for subject in rulers)
    noisy: dict[Key, tuple[int, float]] = {}
    for (name, keys), portion in zip(groups.items(), (gated_portion, 1 - gated_portion), strict=True):
        if keys:
            measurement = Measurement(
                name, CHARGE, portion, curator.contract.privacy.max_records * math.sqrt(len(keys))
            )
            (answers,) = curator.answer([Question(measurement, np.array([exact[key] for key in keys]), asked)])
            noisy |= {key: (int(answer), curator.scale(measurement)) for key, answer in zip(keys, answers, strict=True)}
    return noisy


def exact_distances(ruler: Ruler, real: Counts, released: Counts) -> dict[Statistic, int]:
    if not released.any():
        released = np.ones_like(released)
    size = int(released.sum())
    # Python's integers, since these products outgrow 64 bits.
    gaps = real.astype(object) * size - released.astype(object) * int(real.sum())
    if ruler.edges is None:
        return {"total_variation": np.abs(gaps).sum() // (2 * size)}
    cumulative = np.abs(np.cumsum(gaps))
    marks = np.rint((ruler.edges - ruler.edges[0]) / np.ptp(ruler.edges) * WIDTH_STEPS).astype(np.int64)
    area = (cumulative[1:-1] * np.diff(marks).astype(object)).sum()
    return {"ks": cumulative.max() // size, "wasserstein": area // (size * WIDTH_STEPS)}
