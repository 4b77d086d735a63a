"""Error bars for any statistic of a release, from how far it moves in the release's replicates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import geopandas
import numpy as np
import pandas

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.errors import InputError
from privgeo_tasks.reruns import tuning
from privgeo_tasks.reruns.published import Published
from privgeo_tasks.reruns.replicates import replicates_of
from privgeo_tasks.workspace.job import DATA_NAME

LABELLED = (pandas.Series, pandas.DataFrame)


@dataclass(frozen=True)
class Interval:
    """A statistic of a release, and the range in which that of the real records probably lies.

    All three are numbers, arrays, Series or DataFrames, as the statistic is.
    """

    estimate: Any
    low: Any
    high: Any
    level: float


def interval_of(release: Published, statistic: Callable[[geopandas.GeoDataFrame], Any], level: float) -> Interval:
    """Return the release's statistic, give or take a multiple of its root mean square difference from the replicates'.

    A replicate in which a value is missing is left out. Where that is so of most of them, the interval has no ends.
    """
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}. Give a number between 0 and 1, such as 0.9.")
    estimate = statistic(geopandas.read_parquet(release.folder / DATA_NAME))
    centre = _numbers(estimate, estimate)
    replicated = (statistic(geopandas.read_parquet(path)) for path in replicates_of(release))
    squares = np.array([(_numbers(value, estimate) - centre) ** 2 for value in replicated])
    known = np.count_nonzero(~np.isnan(squares), axis=0)
    spread = np.sqrt(np.nansum(squares, axis=0) / np.maximum(known, 1))
    half_width = np.where(2 * known > len(squares), multiplier(level) * spread, np.inf)
    low, high = (_like(estimate, end) for end in (centre - half_width, centre + half_width))
    return Interval(_like(estimate, centre), low, high, level)


def multiplier(level: float) -> float:
    """How many root mean square differences an interval reaches on each side."""
    from scipy.special import stdtrit

    return float(stdtrit(tuning.TAIL_DEGREES, (1 + level) / 2))


def _numbers(value: Any, estimate: Any) -> Floats:
    """Convert a statistic's value to an array that lines up with the estimate, by label where it has labels."""
    try:
        if isinstance(value, LABELLED):
            is_aligned = all(ours.equals(theirs) for ours, theirs in zip(value.axes, estimate.axes, strict=True))
            value = (value if is_aligned else value.reindex_like(estimate)).astype("float64")
        numbers = np.asarray(value).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError, AttributeError):
        raise InputError(
            f"The statistic must return a number or an array of numbers, and returned a {type(value).__name__}."
        ) from None
    if numbers.shape != np.shape(estimate):
        raise InputError(
            f"The statistic has the shape {np.shape(estimate)} for the release, but {numbers.shape} for a replicate. "
            "Make its shape fixed, or return a Series, whose values are matched by label."
        )
    return numbers


def _like(estimate: Any, numbers: Floats) -> Any:
    if isinstance(estimate, pandas.Series):
        return pandas.Series(numbers, estimate.index, name=estimate.name)
    if isinstance(estimate, pandas.DataFrame):
        return pandas.DataFrame(numbers, estimate.index, estimate.columns)
    return numbers if np.ndim(numbers) else float(numbers)
