"""Noisy tables of counts."""

from collections.abc import Mapping
from functools import partial

from privgeo_tasks.confidential.curator import Counts, Curator, Question
from privgeo_tasks.measurements.scores import Ruler, count_on
from privgeo_tasks.privacy.measurement import Measurement


def measure_histograms(curator: Curator, rulers: Mapping[str, Ruler]) -> list[Counts]:
    """Each record is in at most one bin of a histogram, so each has the sensitivity of a count."""
    exact_counts = curator.total(partial(count_on, rulers), curator.contract.columns)
    sensitivity = curator.count_sensitivity("attributes")
    return curator.answer(
        [
            Question(Measurement(f"histogram of {name}", "attributes", 1 / len(rulers), sensitivity), counts)
            for name, counts in zip(rulers, exact_counts, strict=True)
        ]
    )
