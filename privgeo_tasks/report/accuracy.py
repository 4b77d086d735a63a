"""What a release's noisy scores can tell, and what they cannot. A score is only ever shown as a range."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from privgeo_tasks.common import wording
from privgeo_tasks.contract import Contract
from privgeo_tasks.report import words
from privgeo_tasks.report.charts import WHISKER_SIGMAS
from privgeo_tasks.scores.results import LINK_LOSS

WIDEST_MORAN_RANGE = 0.5  # a wider range does not tell weak clustering from strong


@dataclass(frozen=True)
class ErrorRange:
    """How far off one column or axis may be, and the most that the gate allowed, as shares of its values."""

    subject: str
    low: float
    high: float
    band: float

    @property
    def reading(self) -> str:
        return _reading(self.low, self.high, wording.percent)


def error_ranges(certificate: Mapping[str, Any], contract: Contract, unlearnt: Collection[str]) -> list[ErrorRange]:
    """A range for each gated score. A column in which nothing was learnt has none, since its score says nothing."""
    lost, ranges = certificate["thresholds_tried"][-1].get("lost", ()), []
    for score in certificate["scores"]:
        if score["band"] is not None and score["subject"] not in unlearnt:
            present = 1 if score["subject"] in lost else score["present_share"] or 1
            low, high = (min(end / present, 1) for end in _range(score))
            ranges.append(ErrorRange(words.subject(score["subject"], contract), low, high, score["band"] / present))
    return ranges


def ranking(ranges: Sequence[ErrorRange]) -> str:
    """Which subject is furthest off, if its range lies clear of all the others."""
    if len(ranges) < 2:
        return ""
    *others, worst = sorted(ranges, key=lambda each: each.low)
    if worst.low > max(other.high for other in others):
        return f"The furthest off is {worst.subject}."
    return "The ranges overlap, so they cannot tell which of these is furthest off."


def patterns(scores: Sequence[Mapping[str, Any]]) -> tuple[list[tuple[str, str]], list[str]]:
    """A line for each joint score that tells something, and the names of those that are too noisy to."""
    lines, untold = [], []
    for score in scores:
        name, reading = _pattern(score)
        if reading and WHISKER_SIGMAS * score["sigma"] < score["largest"] / 2:
            lines.append((name[0].upper() + name[1:], reading))
        else:
            untold.append(name)
    return lines, untold


def _pattern(score: Mapping[str, Any]) -> tuple[str, str | None]:
    low, high = _range(score)
    if score["statistic"] == "moran_error":
        name = f"clustering of {'the points' if score['subject'] == 'geometry' else score['subject']}"
        reach = WHISKER_SIGMAS * score["sigma"]
        low, high = (min(max(score["noisy_real"] + side * reach, -1), 1) for side in (-1, 1))
        reading = f"Moran's I is {score['released']:.2f} here, and {low:.2f} to {high:.2f} in the records"
        return name, reading if 2 * reach <= WIDEST_MORAN_RANGE else None
    if score["statistic"] == "wasserstein_m":
        reading = f"Shifted by {_reading(low, high, wording.length)}, on average along a direction"
        return "the spread of the points", reading
    if score["statistic"] == LINK_LOSS:
        name = "broad links between columns, and to place"
        name = name if score["subject"] == "links" else f"the links of {score['subject']}"
        is_kept = score["noisy_distance"] + WHISKER_SIGMAS * score["sigma"] < 0
        return name, f"Most of their strength is {'kept' if is_kept else 'lost'}" if is_kept or low else None
    return "two columns taken together", f"Off by {_reading(low, high, wording.percent)}, on average over pairs"


def _range(score: Mapping[str, Any]) -> tuple[float, float]:
    """Where the exact score very likely lies. No distance is negative, so a noisy one that is counts as zero."""
    reach = WHISKER_SIGMAS * score["sigma"]
    return max(score["noisy_distance"] - reach, 0), max(score["noisy_distance"], 0) + reach


def _reading(low: float, high: float, show: Callable[[float], str]) -> str:
    return f"{show(low)} to {show(high)}" if low > high / 20 else f"up to {show(high)}"
