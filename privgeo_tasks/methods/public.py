"""`public`: the source's own geometry, with synthetic attributes."""

from collections.abc import Mapping
from typing import Any, ClassVar

from privgeo_tasks.methods.method import ATTRIBUTES, Method, Share, Words
from privgeo_tasks.methods.neighbours import Neighbours, replace_one


class Public(Method):
    """Hides each feature's attributes, and nothing of its geometry."""

    stages: ClassVar = {"perturb": "perturb_features", "repair": "repair_features"}
    keeps_features = True
    moves_vertices = scores_locations = False

    @property
    def neighbours(self) -> Neighbours:
        return replace_one()

    def location_shares(self) -> list[Share]:
        return []

    def words(self, geometry_facts: Mapping[str, Any] | None = None) -> Words:
        return Words(
            change="Changing one feature's attributes",
            unit=f"No location is protected: all geometry is published as it is. {self._row_is_no_person('feature')}",
            hidden=[ATTRIBUTES],
            not_hidden=[
                "Any location: all geometry, and how many features there are.",
                "How many features lie at each place. Where each case has a feature of its own, that is the exact "
                "count.",
            ],
            protected="Attributes only",
            puzzle="which of two sets of attributes one feature has",
            nature="The geometry is real and public. The attributes are synthetic.",
            planned="Every real feature, as it is",
        )
