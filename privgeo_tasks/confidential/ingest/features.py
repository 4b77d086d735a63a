"""Read whole features, for `displace` and `public`. Nothing is repaired on the way.

These methods release every feature, so one that cannot be used refuses the file, before any charge.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS, Geod, Transformer

from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.common.ragged import run_of_each
from privgeo_tasks.confidential.ingest.refusals import misplacement
from privgeo_tasks.confidential.ingest.tally import AT_EDGE, SWAPPED
from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import arcs, wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import take_apart
from privgeo_tasks.geo.projection import LONLAT, width_degrees
from privgeo_tasks.geo.structure import LINES, POINTS, POLYGONS, Structure
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.measurements.lattice import REACH_M
from privgeo_tasks.methods import method_of
from privgeo_tasks.readers.problems import MAX_BAD_SHARE

MAX_VERTICES = 2_000_000
MAX_WKB_BYTES = 64 * MAX_VERTICES
FEW_STRAYS = 10
NEAR_M = 100  # a vertex may be moved this far to the extent's edge, or by the radius if that is more

EMPTY = "have no geometry, or an empty or unreadable one"
COLLECTION = "are geometry collections"
TOO_BIG = f"have over {MAX_VERTICES:,} vertices"
NOT_FINITE = "have a coordinate that is not a finite number"
COLLAPSED = "have too few distinct vertices to be a line or a polygon"
FAR = "reach far outside the extent or boundary, and would be dragged to its edge"
UNUSABLE = (EMPTY, COLLECTION, TOO_BIG, NOT_FINITE, COLLAPSED, FAR)
OUTSIDE = "lie wholly outside the extent"
KINDS = ("points", "lines", "polygons")
NEEDS = {"network": LINES, "disjoint": POLYGONS, "coverage": POLYGONS}


class UnusableGeometry(InputError):
    """A refusal of a layer's geometry, which names every cause."""


def from_points(x: Floats, y: Floats, counts: Counter[str]) -> tuple[Structure, Floats]:
    """Make a feature of each point that is present, and count the others."""
    present = ~(np.isnan(x) | np.isnan(y))
    counts[EMPTY] += int(np.sum(~present))
    counts[KINDS[POINTS]] += int(np.sum(present))
    each = np.arange(present.sum() + 1)
    return Structure(POINTS, each[:-1], each, each, each), np.column_stack([x, y])[present]


def from_wkb(encoded: pa.Array, counts: Counter[str]) -> tuple[Structure, Floats]:
    """Decode the usable features, with no vertex shared yet, and count the others by cause."""
    if points := wkb.plain_points(encoded):
        return from_points(*points, counts)
    encoded = arcs.straightened(encoded)
    is_huge = pc.binary_length(encoded.cast(pa.large_binary())).fill_null(0).to_numpy() > MAX_WKB_BYTES
    try:
        shapes = wkb.parse(encoded.filter(~is_huge))
    except NotImplementedError:
        raise UnusableGeometry("The source has curves in a collection, or in big-endian WKB. Convert them.") from None
    vertex_counts = shapely.get_num_coordinates(shapes)
    is_collection = (shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION) & (vertex_counts > 0)
    counts[EMPTY] += int(np.sum(vertex_counts == 0))
    counts[COLLECTION] += int(is_collection.sum())
    counts[TOO_BIG] += int(is_huge.sum() + np.sum(vertex_counts > MAX_VERTICES))
    shapes = shapes[(vertex_counts > 0) & (vertex_counts <= MAX_VERTICES) & ~is_collection]
    dimensions = shapely.get_dimensions(shapes)
    kind_counts = np.bincount(dimensions, minlength=len(KINDS))
    counts.update(dict(zip(KINDS, kind_counts.tolist(), strict=True)))
    dimension = int(kind_counts.argmax())

    shapes = shapes[dimensions == dimension]
    if dimension == POLYGONS:  # formats differ in how they turn and list rings, and must still give the same records
        with np.errstate(invalid="ignore"):
            shapes = shapely.normalize(shapes)
    structure, xy = take_apart(shapes, dimension)
    structure = structure.without_repeats(xy.view(np.complex128).ravel())
    structure = structure.with_paths(np.diff(structure.path_offsets) > dimension)
    counts[COLLAPSED] += int(np.sum(np.diff(structure.feature_offsets) == 0))
    return structure, xy[structure.vertex_ids]


def count_strays(structure: Structure, xy: Floats, contract: Contract, frame: Frame, counts: Counter[str]) -> None:
    """Add to `counts` the features that are not finite, or not wholly inside the extent and boundary."""
    offsets = structure.vertex_offsets
    offsets = offsets[np.diff(offsets, append=offsets[-1] + 1) > 0]
    feature_of = run_of_each(offsets)

    def features_with(vertices: Mask) -> int:
        return len(np.unique(feature_of[vertices]))

    is_finite = np.isfinite(xy[:, 0]) & np.isfinite(xy[:, 1])
    counts[NOT_FINITE] += features_with(~is_finite)
    is_outside = is_finite & ~Territory(frame).contains(*xy.T)
    is_far = np.zeros(len(xy), bool)
    if method_of(contract).moves_vertices or structure.dimension != POLYGONS:  # public polygons are cut instead
        limit_m = min(max(NEAR_M, contract.geometry.radius_m or 0), REACH_M)
        is_far[is_outside] = ~_is_within(limit_m, frame, xy[is_outside])
    counts[FAR] += features_with(is_far)
    counts[AT_EDGE] += features_with(is_outside) - features_with(is_far)
    lies_outside = np.bincount(feature_of[is_outside], minlength=len(offsets) - 1) == np.diff(offsets)
    counts[OUTSIDE] += int(lies_outside.sum())
    firsts = offsets[:-1][is_outside[offsets[:-1]]]
    counts[SWAPPED] += int(Territory(frame).contains(*xy[firsts, ::-1].T).sum())


def _is_within(distance_m: float, frame: Frame, xy: Floats) -> Mask:
    """Whether each position is within that distance of the extent, and of the boundary if there is one."""
    x_m, y_m = frame.to_metres(*xy.T)
    lon, lat = frame.to_lonlat(x_m, y_m)
    west, south, _, north = frame.extent
    half_width = width_degrees(frame.extent) / 2
    with np.errstate(invalid="ignore"):
        from_middle = (lon - west - half_width + 180) % 360 - 180
    nearest_lon = west + half_width + np.clip(from_middle, -half_width, half_width)
    is_near: Mask = Geod(ellps="WGS84").inv(lon, lat, nearest_lon, np.clip(lat, south, north))[2] <= distance_m
    if is_near.any() and frame.boundary_m is not None:
        shapely.prepare(land := shapely.from_wkb(frame.boundary_m.wkb))  # a copy, since threads cannot share its index
        is_near[is_near] = shapely.dwithin(land, shapely.points(x_m[is_near], y_m[is_near]), distance_m)
    return is_near


def causes_in(counts: Mapping[str, int], contract: Contract) -> list[str]:
    """Why the features that were counted cannot all be released. The words give no count away."""
    causes = [f"Some features {cause}." for cause in UNUSABLE if counts[cause]]
    kinds = [kind for kind in KINDS if counts[kind]]
    topology, outside, read = contract.geometry.topology, counts[OUTSIDE], counts["read"]
    if len(kinds) > 1:
        causes.append(f"The layer mixes {' and '.join(kinds)}.")
    elif kinds and topology in NEEDS and kinds != [KINDS[NEEDS[topology]]]:
        causes.append(f"geometry.topology: `{topology}` is for {KINDS[NEEDS[topology]]}, but these are {kinds[0]}.")
    if outside and (cause := misplacement("feature", read - outside, counts[SWAPPED])):
        causes.append(cause)
    elif outside > (max(FEW_STRAYS, MAX_BAD_SHARE * read) if method_of(contract).moves_vertices else 0):
        causes.append(f"Some features {OUTSIDE}.")
    return causes


def refuse_if_unusable(counts: Mapping[str, int], contract: Contract, frame: Frame) -> None:
    """Raise `UnusableGeometry` unless every feature that was counted can be released."""
    causes = causes_in(counts, contract)
    if (counts["lines"] or counts["polygons"]) and _is_torn(frame):
        causes.append("The extent crosses the edge of the source's map. Project the layer to a CRS that holds it.")
    if causes:
        advice = f"`{contract.geometry.method}` releases every feature, so mend the layer or the contract first."
        if counts[FAR]:
            advice += " Widen `extent` or `boundary`, or clip the layer to it."
        details = [f"{counts[cause]:,} features {cause}" for cause in (*UNUSABLE, OUTSIDE) if counts[cause]]
        raise UnusableGeometry(" ".join([*causes, advice]), "\n".join(details))


def _is_torn(frame: Frame) -> bool:
    """Whether the source's CRS cuts the extent in two, as Web Mercator does along the antimeridian.

    A geographic CRS does not, since longitudes can run on past 180°.
    """
    west, south, east, north = frame.extent
    if west < east or CRS(frame.source_crs).is_geographic:
        return False
    to_source = Transformer.from_crs(LONLAT, frame.source_crs, always_xy=True).transform
    x, y = to_source([179.999999, -179.999999], [(south + north) / 2] * 2)
    return bool(np.hypot(np.ptp(x), np.ptp(y)) > 100)
