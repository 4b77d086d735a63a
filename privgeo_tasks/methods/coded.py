"""`synthesize` for records that `source.area` locates: new rows, drawn from a noisy count of each area."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from privgeo_tasks.methods.method import Share, Words
from privgeo_tasks.methods.synthesize import Synthesize

POINT_NOTE = "All rows of an area stand on one point in it. That point tells nothing more than the area's code."

# The error of the areas' shares and that of the columns both fall with the number of records, so the best split
# depends only on how many areas there are. Chosen by hand: 0.11 of ε for 20 areas, and 0.26 for 800.
SHARE_OF_ONE_AREA, SHARE_GROWTH, MOST_SHARE = 0.053, 0.24, 0.5
SHARE_WITHOUT_COLUMNS = 0.92  # the rest pays for the scores


class Coded(Synthesize):
    """Hides what `Synthesize` does. The list of areas is public, so their counts are one histogram."""

    stages: ClassVar = {"perturb": "perturb_codes", "repair": "repair_codes"}

    def location_shares(self) -> list[Share]:
        contract = self.contract
        if contract.source.area in contract.tabled_areas:  # a table by area has the counts
            return []
        needed = min(SHARE_OF_ONE_AREA * contract.area_count**SHARE_GROWTH, MOST_SHARE)
        return [Share("areas", "perturb", "laplace", needed if contract.columns else SHARE_WITHOUT_COLUMNS)]

    def words(self, geometry_facts: Mapping[str, Any] | None = None) -> Words:
        return replace(
            super().words(geometry_facts),
            nature=f"These rows are synthetic, and none is a real record. {POINT_NOTE}",
            planned="New rows, each with an area's code, and none of them a real record",
        )
