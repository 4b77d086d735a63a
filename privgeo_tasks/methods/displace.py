"""`displace`: every feature, with noise on its vertices and with synthetic attributes."""

from collections.abc import Mapping
from typing import Any, ClassVar

from privgeo_tasks.methods.method import ATTRIBUTES, Method, Share, Words
from privgeo_tasks.methods.neighbours import Neighbours, replace_one

PROVISOS = (
    "The mean of several features at one place lies nearer to it than any one of them is likely to. "
    "A move is hidden only if it keeps the layer's structure: vertices that share their noise still coincide, a "
    "vertex on another feature's edge keeps its place among that edge's vertices, and an arc counts as the 17 "
    "vertices that draw it."
)


class Displace(Method):
    """Hides where a feature is within a radius, and its attributes. `measurements.lattice` bounds a vertex's move."""

    stages: ClassVar = {"perturb": "perturb_features", "repair": "repair_features"}
    keeps_features = moves_vertices = True
    scores_locations = False

    @property
    def neighbours(self) -> Neighbours:
        return replace_one()

    def location_shares(self) -> list[Share]:
        return [Share("displacement", "perturb", "gaussian", 1.0)]

    def words(self, geometry_facts: Mapping[str, Any] | None = None) -> Words:
        geometry = self.contract.geometry
        own_draws = self.has_own_draws if geometry_facts is None else geometry_facts.get("own_draws", False)
        radius, moved = f"{geometry.radius_m:g} m", geometry.protect
        shared = "which vertices of one polygon coincide" if own_draws else "which vertices are shared"
        not_hidden = [
            "That each feature exists, and how many there are.",
            f"Where a feature is, beyond {radius}.",
            f"How many vertices, rings and parts each feature has, and {shared}.",
            "A place that many features repeat, and how many lie there: their mean narrows it down.",
        ]
        if geometry.topology in ("coverage", "network"):
            not_hidden.append("Which vertices lie on another feature's edge, and in which order.")
        if moved == "vertex":
            change = f"Moving one vertex by up to {radius}, and changing one feature's attributes,"
            not_hidden.append("Where a whole feature is: averaging its many vertices narrows that down.")
        else:
            proviso = "" if own_draws else " (shared vertices stay shared)"
            change = f"Moving each vertex of one feature by up to {radius}{proviso}, and changing its attributes,"
        return Words(
            change=change,
            unit=f"{self._row_is_no_person('feature')} {PROVISOS}",
            hidden=[
                f"Where one {moved} is, within {radius}.",
                ATTRIBUTES,
                *["Whether two features are at the very same position."] * own_draws,
            ],
            not_hidden=not_hidden,
            protected=f"Each {moved}",
            puzzle=f"which of two places, up to {radius} apart, one {moved} is in",
            nature="Each feature stands for a real one, moved at random. Its attributes are synthetic.",
            planned="Every real feature, moved at random",
        )
