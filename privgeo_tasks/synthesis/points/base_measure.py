"""The base measure: how points would be spread if nothing were known of the records."""

from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.geo.border import Border
from privgeo_tasks.geo.hilbert import END, HilbertCurve
from privgeo_tasks.geo.place_layer import PlaceLayer


@dataclass(frozen=True)
class BaseMeasure:
    """A public mass along the Hilbert curve, even within each stretch. Points fall only where there is mass.

    The model uses only ratios of masses, so any unit will do, and any public weighting of the curve can be one.
    """

    curve: HilbertCurve
    edges: Integers  # the keys between one stretch and the next
    mass_before: Floats  # each edge

    @classmethod
    def land_area(cls, border: Border) -> "BaseMeasure":
        """The area inside the border, counted in keys."""
        areas = np.diff(border.edges) * border.inside_shares
        return cls(border.curve, border.edges, np.cumulative_sum(areas, include_initial=True))

    def up_to(self, keys: Integers) -> Floats:
        """The mass that the curve passes before each key."""
        return np.interp(keys, self.edges, self.mass_before)

    def positions(self, masses: Floats) -> Floats:
        """The x and y, in metres, at which the curve has passed each of these masses."""
        keys = np.interp(masses, self.mass_before, self.edges).astype(np.int64)
        return np.array(self.curve.positions(np.minimum(keys, END - 1)))


@dataclass(frozen=True)
class SiteMeasure(BaseMeasure):
    """A mass that lies wholly at the sites of a public layer. `edges` are their keys."""

    xy_m: Floats

    @classmethod
    def of(cls, curve: HilbertCurve, layer: PlaceLayer) -> "SiteMeasure":
        return cls(curve, layer.keys, np.cumulative_sum(layer.masses, include_initial=True), layer.xy_m)

    def up_to(self, keys: Integers) -> Floats:
        return self.mass_before[np.searchsorted(self.edges, keys)]

    def positions(self, masses: Floats) -> Floats:
        return self.xy_m.take(np.searchsorted(self.mass_before, masses, "right") - 1, axis=0, mode="clip").T
