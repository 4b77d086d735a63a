"""Noisy distances between the records and a release, and the bands that they are held to."""

from dataclasses import asdict, dataclass, field
from statistics import NormalDist
from typing import Any, Literal

from privgeo_tasks.contract.gate import Gate, Thresholds

FALSE_ALARMS = 0.002  # the chance that the scores' noise alone blocks a release

Statistic = Literal["ks", "total_variation", "wasserstein"]
JointStatistic = Literal["wasserstein_m", "moran_error", "pair_error", "link_loss"]

LINK_LOSS: JointStatistic = "link_loss"


@dataclass(frozen=True)
class Score:
    """A distance between a real and a released column or axis. Its figures are shares of all the release's rows."""

    subject: str  # a column, or an axis of the geometry
    statistic: Statistic
    noisy_distance: float
    sigma: float  # of the score's own noise
    expected: float  # what the mechanism's noise is likely to cause
    largest: float  # what no records could exceed
    present_share: float = 1.0  # of the release's rows that have a value

    @property
    def is_gated(self) -> bool:
        return self.statistic != "wasserstein" and self.largest > 0


@dataclass(frozen=True)
class JointScore:
    """A score of more than one dimension. `Gate` says which of them have a threshold."""

    subject: str
    statistic: JointStatistic
    noisy_distance: float
    sigma: float
    expected: float
    largest: float
    released: float | None = None  # Moran's I of the release, and of the records
    noisy_real: float | None = None


@dataclass(frozen=True)
class Scores:
    """All the scores of a release, which the gate holds to their bands."""

    rows: int  # of the release
    distances: list[Score]
    spatial: list[JointScore] = field(default_factory=list)  # the joint scores, under their stored name

    def band(self, score: Score | JointScore, threshold: float) -> float:
        """The highest score that passes: the threshold, widened by the noise of the release and of the score."""
        if isinstance(score, JointScore):
            links = sum(other.statistic == LINK_LOSS for other in self.spatial)
            chances = links if score.statistic == LINK_LOSS else 2 * len(self.spatial)  # Moran's I may err either way
        else:
            chances = max(1, sum(other.is_gated for other in self.distances))
        return threshold + score.expected + NormalDist().inv_cdf(1 - FALSE_ALARMS / chances) * score.sigma

    def gated(self, thresholds: Thresholds) -> dict[Score, float]:
        """Each score that the gate holds to a band, and that band.

        With nulls in the lowest bin, a score is the largest error in the number of values above some mark, or in
        some set of categories. That covers both the share of nulls and the values that are present. So that it
        cannot hide among the nulls, it is held to `max_ks` of the values that are present, and not of all rows.
        """
        bands = {}
        for score in self.distances:
            if score.subject not in thresholds.lost and score.is_gated:
                bands[score] = self.band(score, thresholds.max_ks * score.present_share)
            elif score.is_gated and score.present_share:
                bands[score] = self.band(score, thresholds.max_ks)
        return bands

    @property
    def lost_links(self) -> list[str]:
        """The subjects of the link scores that are over their bands: `links`, a kept group, or the target."""
        links = (score for score in self.spatial if score.statistic == LINK_LOSS)
        return [score.subject for score in links if score.noisy_distance > self.band(score, 0)]

    @property
    def has_lost_links(self) -> bool:
        """Whether most of the dependence between columns, or between them and place, is surely gone."""
        return "links" in self.lost_links

    def spatial_entries(self, gate: Gate) -> list[dict[str, Any]]:
        """The joint scores as the certificate lists them. With no threshold, a band is what noise could explain."""
        limits = gate.spatial_thresholds() | ({LINK_LOSS: 0} if gate.require_links else {})
        return [
            asdict(score)
            | {"threshold": limits.get(score.statistic), "band": self.band(score, limits.get(score.statistic, 0))}
            for score in self.spatial
        ]
