"""`synthesize` for records with two ends: new trips, drawn from noisy counts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from privgeo_tasks.methods.method import Share, Words
from privgeo_tasks.methods.synthesize import Synthesize


class SynthesizeTrips(Synthesize):
    """Hides whether a whole trip, or a person, is in the source at all."""

    stages: ClassVar = {"perturb": "perturb_trips", "repair": "repair"}

    def location_shares(self) -> list[Share]:
        """The origins' charges, and one that pays for the destinations, the lengths and the flows."""
        cells, trips = (0.24, 0.42) if self.contract.columns else (0.29, 0.55)
        origins = [replace(each, weight=cells) if each.name == "cells" else each for each in super().location_shares()]
        return [*origins, Share("trips", "perturb", "laplace", trips)]

    def words(self, geometry_facts: Mapping[str, Any] | None = None) -> Words:
        words = super().words(geometry_facts)
        return replace(words, hidden=[*words.hidden, "A record is a whole trip, so that covers both of its ends."])
