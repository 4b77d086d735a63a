"""Find layers in which many features repeat another's geometry, which `displace` and `public` cannot protect.

Both methods release every feature. Where rows are cases on a tract or visits to a home, that publishes the exact count
at each place, and the mean of many displaced copies finds the place again.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from privgeo_tasks.common import parallel, partitions
from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.confidential.ingest.destinations import ADVICE
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.confidential.stored_features import STORED, from_columns
from privgeo_tasks.contract import Contract
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import vertex_keys
from privgeo_tasks.geo.structure import LINES, POLYGONS, Structure
from privgeo_tasks.measurements.shapes import NoisyShapes
from privgeo_tasks.methods import method_of

MAX_COPIES = 20  # at ε=1, the mean of more displaced copies is within the radius
MAX_LINE_ENDS = 100  # at one spot; a line's vertices have more noise than a point
MAX_REPEATED_SHARE = 0.2
MAX_REPEATED_POINT_SHARE = 0.5  # higher, since rounded coordinates make unrelated points coincide
FEW_REPEATS = 10

EXACT_M = 2.0**-10
SPOT_M = 32.0  # holds most satellite fixes of one place
SURROUNDINGS_M = 16 * SPOT_M
CROWD_CONTRAST = 16  # how many times denser than its surroundings a spot must be to count as one place
CELLS_PER_LENGTH, CELLS_PER_WIDTH = 32, 4

REMEDY = (
    "Release the rows as points with geometry.method: synthesize, adding `areas` for counts by area, or privacy.unit "
    "if one person has many rows. If the repeats are no secret, write accept.repeated_geometry: true."
)
REPEATED = (
    "Many features repeat another's geometry, exactly or nearly. Every feature is released, so that would publish the "
    "exact count at each place{averaging}. " + REMEDY
)
AVERAGING = ", and the mean of the displaced copies would find the place again"
SHARED_END = f"Many lines end at one spot, and the mean of their displaced ends would find it again. {REMEDY} {ADVICE}"
STACKED = (
    "Many polygons repeat another's footprint. Under geometry.topology: {topology} no two may overlap, so most would "
    "shrink to specks. Dissolve the layer to one row for each footprint. Or release the rows as points with "
    "geometry.method: synthesize, adding `areas` for counts by area, or privacy.unit if one person has many rows."
)


@dataclass(frozen=True)
class _Outlines:
    """What is compared of one partition's features."""

    keys: Indices  # the same for features that are nearly the same
    spots_m: Floats  # each single point, or both ends of each line
    is_points: bool
    is_lines: bool


def causes(contract: Contract, frame: Frame, snapshot: Snapshot) -> list[str]:
    """Why the layer's repeated geometry forbids its release. The words give no count away."""
    geometry, method = contract.geometry, method_of(contract)
    may_overlap = geometry.topology not in ("disjoint", "coverage")
    if not method.keeps_features or not snapshot.paths or (contract.accept.repeated_geometry and may_overlap):
        return []
    parts = list(parallel.each(partial(_outlines, frame), snapshot.paths))
    spots_m = np.concatenate([part.spots_m for part in parts])
    if all(part.is_points for part in parts):
        copies, max_share = _copies_of_spots(spots_m), MAX_REPEATED_POINT_SHARE
    else:
        copies, max_share = _copies(np.concatenate([part.keys for part in parts])), MAX_REPEATED_SHARE

    if copies.max() > MAX_COPIES or np.sum(copies - 1) > max(FEW_REPEATS, max_share * copies.sum()):
        if may_overlap:
            cause = REPEATED.format(averaging=AVERAGING if method.moves_vertices else "")
            return [f"{cause} {ADVICE}" if parts[0].is_lines else cause]
        return [STACKED.format(topology=geometry.topology)]
    has_own_ends = method.has_own_draws and parts[0].is_lines
    return [SHARED_END] if has_own_ends and _copies_of_spots(spots_m).max() > MAX_LINE_ENDS else []


def _outlines(frame: Frame, path: Path) -> _Outlines:
    structure, xy = from_columns(partitions.read_table(path, STORED))
    xy_m = np.column_stack(frame.to_metres(*xy.T))
    is_lines, offsets = structure.dimension == LINES, structure.vertex_offsets
    if structure.is_points:
        return _Outlines(_cell_keys(xy_m, EXACT_M), xy_m, True, is_lines)
    ends = np.concatenate([offsets[:-1], offsets[1:] - 1]) if is_lines else offsets[:0]
    with np.errstate(invalid="ignore"):  # the far side of the globe may have no place on the map
        return _Outlines(_shape_keys(structure, xy_m), xy_m[ends], False, is_lines)


def _shape_keys(structure: Structure, xy_m: Floats) -> Indices:
    """A hash of each feature's bounding octagon, rounded to a small share of the feature's size.

    The octagon does not depend on the order, direction or number of the vertices that draw a shape.
    """
    (x_m, y_m), starts = xy_m.T, structure.vertex_offsets[:-1]
    axes = (x_m, y_m, (x_m + y_m) / 2, (x_m - y_m) / 2)
    sides_m = np.column_stack([end.reduceat(axis, starts) for axis in axes for end in (np.minimum, np.maximum)])
    length_m = np.maximum(np.hypot(sides_m[:, 1] - sides_m[:, 0], sides_m[:, 3] - sides_m[:, 2]), EXACT_M)
    if structure.dimension == POLYGONS:  # by width, so that narrow strips side by side stay apart
        cell_m = NoisyShapes(structure, xy_m, np.zeros(len(xy_m))).sizes() / length_m / CELLS_PER_WIDTH
    else:
        cell_m = length_m / CELLS_PER_LENGTH
    return _cell_keys(sides_m, 2 ** np.floor(np.log2(np.clip(cell_m, EXACT_M, SPOT_M)))[:, None])


def _copies_of_spots(xy_m: Floats) -> Indices:
    """How many positions each place has. A place is one exact position, or a crowd far denser than its surroundings."""
    spots = _cell_keys(xy_m, SPOT_M)
    usual_count = _copies_of_each(_cell_keys(xy_m, SURROUNDINGS_M)) * (SPOT_M / SURROUNDINGS_M) ** 2
    in_crowd = _copies_of_each(spots) > 2 + CROWD_CONTRAST * usual_count
    return _copies(np.where(in_crowd, spots, _cell_keys(xy_m, EXACT_M)))


def _cell_keys(coordinates_m: Floats, cell_m: Floats | float) -> Indices:
    """A hash of the grid cell that holds each row of coordinates."""
    return vertex_keys((np.floor(coordinates_m / cell_m) + 0.5) * cell_m)


def _copies(keys: Indices) -> Indices:
    """How often each distinct key occurs."""
    return np.unique(keys, return_counts=True)[1]


def _copies_of_each(keys: Indices) -> Indices:
    """How often each item's key occurs."""
    _, group, copies = np.unique(keys, return_inverse=True, return_counts=True)
    return copies[group]
