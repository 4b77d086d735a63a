"""`synthesize`: new points, drawn from noisy counts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from privgeo_tasks.methods.method import Method, Share, Words
from privgeo_tasks.methods.neighbours import Neighbours, add_or_remove

ON_LAYER = (
    "Every point was drawn onto a public layer, so a synthetic point on a real address, building or street says "
    "nothing about that address or anyone there, beyond patterns that hold across many records."
)


class Synthesize(Method):
    """Hides whether a record, or a person, is in the source at all."""

    stages: ClassVar = {"perturb": "perturb", "repair": "repair"}
    keeps_features = moves_vertices = False
    scores_locations = True

    @property
    def neighbours(self) -> Neighbours:
        return add_or_remove(self.contract.privacy.max_records)

    def location_shares(self) -> list[Share]:
        return [
            Share("size", "perturb", "laplace", 0.01),
            Share("tree", "perturb", "laplace", 0.02),
            Share("cells", "perturb", "laplace", self._cells_share()),
            *[Share("areas", "perturb", "gaussian", 0.08)]
            * (len(self.contract.areas) > len(self.contract.tabled_areas)),
        ]

    def _cells_share(self) -> float:
        if not self.contract.columns:
            return 0.8
        # A layer is given for detail along it, so place takes what a few columns can spare.
        return 0.35 + (0.2 / len(self.contract.columns) if self.contract.place_on else 0)

    def words(self, geometry_facts: Mapping[str, Any] | None = None) -> Words:
        words = self._words_for_unit()
        if not self.contract.place_on:
            return words
        return replace(
            words,
            hidden=[*words.hidden, ON_LAYER],
            not_hidden=[*words.not_hidden, "The public layer that the points lie on, and its weights."],
            nature=f"{words.nature} {ON_LAYER}",
            planned="New points on a public layer, none of which is a real record",
        )

    def _words_for_unit(self) -> Words:
        by_record = Words(
            change="Adding or removing one record",
            unit=self._row_is_no_person("record"),
            hidden=["Whether any one record is in the source, where it is, and its attributes."],
            not_hidden=["Someone with several records is protected less, in proportion."],
            protected="Each row",
            puzzle="whether one record is in the source",
            nature="These points are synthetic. They follow real patterns, but none is a real record.",
            planned="New points, none of which is a real record",
        )
        if not (person := self.contract.privacy.person):
            return by_record
        return replace(
            by_record,
            change=f"Adding or removing all the records of one {person.column}",
            unit=(
                f"A record is one row of the source. At most {person.max_records:,} of each {person.column}'s records "
                "were kept, so every count is of the rows kept, and may be far below the source's. "
                f"Someone who appears under several values of {person.column} is protected less."
            ),
            hidden=[f"Whether any one {person.column} is in the source, and all that their records say."],
            not_hidden=[],
            protected=f"Each {person.column}",
            puzzle=f"whether one {person.column} is in the source",
        )
