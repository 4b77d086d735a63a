"""What a release holds and what it has lost, in plain words. The certificate and the report both carry them."""

from collections.abc import Collection, Mapping, Sequence

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.showing import format_bounds
from privgeo_tasks.contract import Column, Contract, Window
from privgeo_tasks.contract.gate import Thresholds
from privgeo_tasks.scores.results import Scores

LINKS_LOST = "Most of the dependence between columns, or on place, is lost."


def period(contract: Contract, window: Window | None, read_on: str) -> str | None:
    """Which of the source's records a windowed release is made from."""
    if window is None:
        return None
    if contract.windows_are_snapshots:
        return f"a snapshot of the whole source as of {read_on}, whatever its records' dates"
    return "records from {} until {}".format(*window.as_text())


def clamping(
    columns: Mapping[str, Column], declared: Mapping[str, Column], value_ranges: Mapping[str, Sequence[float]]
) -> dict[str, str]:
    """For each column with bounds, a sentence that gives them in full. `value_ranges` are those that the model used."""
    sentences = {}
    for name, column in columns.items():
        if column.bounds:
            low, high = type_of(column).ordinary_bounds
            ends = [min(max(end, low), high) for end in value_ranges.get(name, column.bounds)]
            used = column if ends == [low, high] else column.model_copy(update={"bounds": tuple(ends)})
            origin = "" if used.bounds == declared[name].bounds else " These bounds were found with noise."
            sentences[name] = f"Values were clamped to {format_bounds(used)}.{origin}"
    return sentences


def warnings(scores: Scores, thresholds: Thresholds, unfound: Collection[str]) -> dict[str, str]:
    """Each loss that a promoted release has, as a headline and what follows from it.

    `unfound` names the columns in which nothing stood out of the noise.
    """
    shares = {score.subject: score.present_share for score in scores.distances}
    empty = [name for name, share in shares.items() if not share or name in unfound]
    unchecked = [name for name, share in shares.items() if share < 1 and name in thresholds.lost and name not in empty]
    found = {}
    if empty:
        found[f"Nothing was learnt about {', '.join(empty)}."] = (
            "Too few values stood out of the noise, so the release has only nulls there, or only the category “other”. "
            "The source may well have values."
        )
    if unchecked:
        found[f"Do not rely on the values in {', '.join(unchecked)}."] = (
            "The custodian accepted that they may be too few to tell from noise, so they were not checked."
        )
    if scores.has_lost_links:
        found[LINKS_LOST] = (
            "The custodian accepted that. Use each column alone: correlations, models and maps of a column's values "
            "will understate what the records hold."
        )
    elif scores.lost_links:
        found[f"Do not rely on the links of {'; '.join(scores.lost_links)}."] = (
            "They were asked for, but most of one is gone. The custodian accepted that."
        )
    return found
