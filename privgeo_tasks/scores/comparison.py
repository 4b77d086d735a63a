"""What the custodian's comparison of a release with its records counts, and the exact figures that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts, Floats, Indices
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.structure import Structure
from privgeo_tasks.scores.rulers import Ruler

GRID_HALVINGS = 10
PLACES_SHOWN = 5


def largest_gaps(real: Counts, released: Counts) -> Indices:
    """The flat positions of the few places whose counts differ most, the largest gap first."""
    gaps = np.abs(real - released).ravel()
    return np.argsort(-gaps, kind="stable")[: min(PLACES_SHOWN, np.count_nonzero(gaps))]


@dataclass(frozen=True)
class ComparisonLayout:
    """The tables that both sides are counted on: a fine grid over the extent, and a histogram of each column."""

    frame: Frame
    rulers: Mapping[str, Ruler]

    @property
    def side_m(self) -> float:
        """The side of the square that the grid covers."""
        west, south, east, north = self.frame.bounds_m
        return max(east - west, north - south)

    def count(self, records: Records) -> list[Counts]:
        """The grid, and then the histograms."""
        across = 1 << GRID_HALVINGS
        places = (np.nan_to_num([records.x_m, records.y_m]).T - self.frame.bounds_m[:2]) * across / self.side_m
        squares = places.clip(0, across - 1).astype(np.intp) @ [across, 1]
        grid = np.bincount(squares, minlength=across**2).reshape(across, across)
        return [grid, *(ruler.count(records) for ruler in self.rulers.values())]


@dataclass(frozen=True, repr=False)
class ExactComparison:
    """Real rows and figures with no noise. They are for the custodian's own page, and are never published."""

    tally: list[str]  # what ingestion dropped or changed
    has_changed: bool  # whether the source differs from the one that was released
    rows: int
    sample: Records
    features: tuple[Structure, Floats] | None  # the shapes and their vertices, where the sample has all of them
    histograms: list[Counts]
    distances: dict[str, float]
    lumped: dict[str, float]  # of each column whose categories were found: the share of records that became `other`
    grids: list[dict[str, float]]
    places: list[dict[str, float]]  # the squares whose counts differ most
    shifts_m: list[float]  # how far the points would have to move to match, on average, along x and along y
