"""How the groups of scores share their charge."""

import math
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.contract import Contract
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import Measurement

CHARGE = "scores"
GATED, WASSERSTEIN, LINKS = "gated scores", "wasserstein scores", "link score"
ASKED_LINKS = "asked link scores"
GATED_WEIGHT = 0.52
LEAST_SPARE_WEIGHT = 0.12  # of all the other scores together, where links are among them
LINK_PRECISION = 0.015  # the σ that is wanted of the link score
LINK_PARTS = (0.02, 0.8)  # the least and most of the spare weight that the link score takes


def linked_columns(contract: Contract) -> list[str]:
    """The columns whose links to place and to each other the release sets out to keep."""
    return [name for name in contract.columns if name not in contract.independent]


def link_sensitivity(contract: Contract) -> int:
    """The link score's sensitivity to one record. `Links.sensitivity` derives it."""
    return method_of(contract).neighbours.records_moved // contract.privacy.max_records


@dataclass(frozen=True)
class ScoreBudget:
    """How the groups of scores share their charge, for a release of so many rows."""

    contract: Contract
    charge: Charge
    rows: int

    def declare(self, name: str, record_sensitivity: float) -> Measurement:
        """One group of scores, with its portion of the charge. `record_sensitivity` is in L2."""
        weights = self._weights()
        return self._measurement(name, weights[name] / sum(weights.values()), record_sensitivity)

    def sigma(self, name: str, record_sensitivity: float) -> float:
        """The noise of one group of scores, in records."""
        return self.declare(name, record_sensitivity).scale(self.charge)

    @property
    def gated_sigma(self) -> float:
        """The noise of each KS or total variation score, in records: one score for each column and axis."""
        axes = 2 * method_of(self.contract).scores_locations + len(self.contract.trip_numbers)
        return self.sigma(GATED, math.sqrt(len(self.contract.columns) + axes))

    def _weights(self) -> dict[str, float]:
        """Each group's weight. The link score takes what it needs from the scores that are not gated by default."""
        contract, linked = self.contract, len(linked_columns(self.contract))
        located = method_of(contract).scores_locations
        has_order = located or any(column.is_ordered for column in contract.columns.values())
        optional = {
            WASSERSTEIN: 0.08 * has_order,
            "sliced wasserstein score": 0.08 * located,
            "moran scores": 0.28 * located,
            "pair scores": 0.04 * (linked > 1),
        }
        if not linked:
            return {GATED: GATED_WEIGHT} | optional
        spare = max(sum(optional.values()), LEAST_SPARE_WEIGHT)
        whole_sigma = self._measurement(LINKS, 1, link_sensitivity(contract)).scale(self.charge)
        wanted = (GATED_WEIGHT + spare) * (whole_sigma / self.rows / LINK_PRECISION) ** 2
        part = float(np.clip(wanted / spare, *LINK_PARTS))
        asked = len(contract.keep) + bool(contract.target)
        gated = {GATED: GATED_WEIGHT, LINKS: part * spare, ASKED_LINKS: min(asked * part * spare, GATED_WEIGHT / 2)}
        return gated | {name: (1 - part) * each for name, each in optional.items()}

    def _measurement(self, name: str, portion: float, record_sensitivity: float) -> Measurement:
        return Measurement(name, CHARGE, portion, self.contract.privacy.max_records * record_sensitivity)
