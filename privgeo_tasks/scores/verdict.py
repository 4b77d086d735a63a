"""Whether a release's scores pass the gate's thresholds, and why not."""

import itertools

from privgeo_tasks.common import wording
from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.gate import Thresholds
from privgeo_tasks.scores.results import Score, Scores

TOO_FEW = "there are too few records for this ε"
LINKS_GONE = (
    "most of the dependence between columns, or between columns and place, is gone: there are too many columns for "
    "these records at this ε. If each column alone is enough, `privgeo judge --accept-lost-links` or "
    "`gate.require_links: false` promotes it at no cost."
)


def thresholds_of(contract: Contract) -> Thresholds:
    """The contract's gate, with the losses that it accepts."""
    return Thresholds(**contract.gate.model_dump(), lost=contract.accept.lost)


def score_fault(scores: Scores, thresholds: Thresholds) -> str | None:
    """The first reason why the scores block a release, if there is one."""
    if scores.rows == 0:
        return f"the release is empty: {TOO_FEW}."
    gated = scores.gated(thresholds)
    faults = itertools.chain(
        (_vacuous_band_fault(score, band, thresholds, scores.rows) for score, band in gated.items()),
        (_distance_fault(score, band) for score, band in gated.items()),
        (_spatial_fault(scores, *limit) for limit in thresholds.spatial_thresholds().items()),
        map(_link_fault, scores.lost_links if thresholds.require_links else []),
    )
    return next(filter(None, faults), None)


def _link_fault(subject: str) -> str:
    if subject == "links":
        return LINKS_GONE
    return (
        f"the contract asks for the links of [{subject}], and most of one is gone: {TOO_FEW}, or too many columns. If "
        "the release is of use without it, `privgeo judge --accept-lost-links` promotes it at no cost."
    )


def _vacuous_band_fault(score: Score, band: float, thresholds: Thresholds, rows: int) -> str | None:
    """Why a band is so wide that any values at all would pass, if it is."""
    if band >= score.largest:
        cause = TOO_FEW if band - thresholds.max_ks > thresholds.max_ks else "gate.max_ks is too high"
        return f"the band for {score.subject!r} is {band:.2f}, so wide that the check could not fail: {cause}."
    if 0 < score.present_share <= band and score.subject not in thresholds.lost:
        return (
            f"{score.subject!r} has about {wording.about(score.present_share * rows)} values that are not null, too "
            "few to tell from noise at this ε, and `accept.lost` does not name it."
        )
    return None


def _distance_fault(score: Score, band: float) -> str | None:
    if score.noisy_distance <= band:
        return None
    if not score.present_share:
        return f"{score.subject!r} has lost all its values, and `accept.lost` does not name it."
    distance, band = score.noisy_distance / score.present_share, band / score.present_share
    among = " among the values that are not null" if score.present_share < 1 else ""
    return f"{score.subject!r} scores {distance:.3f}{among}, over its band of {band:.3f}."


def no_such_score(statistic: str) -> str:
    """The fault of a threshold on a score that the release does not have."""
    return f"gate.max_{statistic} is set, but a release of this method and these columns has no such score."


def _spatial_fault(scores: Scores, statistic: str, threshold: float) -> str | None:
    banded = [(score, scores.band(score, threshold)) for score in scores.spatial if score.statistic == statistic]
    if not banded:
        return no_such_score(statistic)
    if all(band >= score.largest for score, band in banded):
        return f"gate.max_{statistic} could not fail: it is too high, or {TOO_FEW}."
    for score, band in banded:
        if not score.noisy_distance <= band:
            return f"{score.subject!r} has a {statistic} of {score.noisy_distance:.3f}, over its band of {band:.3f}."
    return None
