"""Keeps displaced lines inside a boundary, which an edge can leave although both of its ends are inside."""

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo.geometries import Geometries, collect
from privgeo_tasks.geo.territory import TOLERANCE_M, Territory, nudged

MOST_HALVINGS = 40  # enough to get round a corner, and too few to follow a long, narrow inlet


def keep_inside(lines: Geometries, territory: Territory, may_cut: bool) -> Geometries:
    """Bend each edge round the corner that it cuts. One with no short way round is cut, or else stays as a bridge."""
    strays, lines = np.flatnonzero(~territory.covers(lines)), lines.copy()
    if not len(strays):
        return lines
    parts, feature_of = shapely.get_parts(lines[strays], return_index=True)
    # Each part has its own tiny offset, so that two which pass one corner do not come to share a vertex.
    offsets = nudged(np.zeros((len(parts), 2)), TOLERANCE_M * territory.units_per_m)
    pieces = []
    for part, offset, feature in zip(parts, offsets, feature_of, strict=True):
        xy = shapely.get_coordinates(part)
        edges = shapely.linestrings(np.stack([xy[:-1], xy[1:]], axis=1))
        runs = [[xy[0]]]
        for start, end, is_inside in zip(xy[:-1], xy[1:], territory.covers(edges), strict=True):
            way = [end] if is_inside else _way_round(start, end, territory, offset, MOST_HALVINGS)
            if way or not may_cut:
                runs[-1] += way or [end]
            else:
                runs[-1].append(_last_inside(start, end, territory))
                runs.append([_last_inside(end, start, territory), end])
        pieces += [(shapely.linestrings(run), feature) for run in runs]
    bent, features = map(np.array, zip(*pieces, strict=True))
    lines[strays] = collect(bent, features, len(strays))
    return lines


def _way_round(start: Floats, end: Floats, territory: Territory, offset: Floats, halvings: int) -> list[Floats]:
    """The vertices after `start` of a way that stays inside, found by moving midpoints there, or none."""
    if _is_inside(start, end, territory):
        return [end]
    if not halvings:
        return []
    to_inside = shapely.shortest_line(territory.inner, shapely.points((start + end) / 2))
    middle = shapely.get_coordinates(to_inside)[0] + offset
    first = _way_round(start, middle, territory, offset, halvings - 1)
    second = first and _way_round(middle, end, territory, offset, halvings - 1)
    return second and first + second


def _last_inside(start: Floats, end: Floats, territory: Territory) -> Floats:
    """The point just before the edge from `start` first leaves."""
    outside = shapely.get_coordinates(shapely.difference(shapely.linestrings([start, end]), territory.outline))
    leaves = outside[np.hypot(*(outside - start).T).argmin()]
    return np.asarray(start + 0.999 * (leaves - start))


def _is_inside(start: Floats, end: Floats, territory: Territory) -> bool:
    return bool(territory.covers(shapely.linestrings([start, end])))
