"""Points to and from well-known binary as whole arrays, with no object for each point."""

import numpy as np
import pyarrow as pa

from privgeo_tasks.measurements.records import Floats

POINT = np.dtype([("little_endian", "u1"), ("kind", "<u4"), ("x", "<f8"), ("y", "<f8")])


def from_points(x: Floats, y: Floats) -> pa.Array:
    points = np.ones(len(x), POINT)
    points["x"], points["y"] = x, y
    offsets = np.arange(len(x) + 1, dtype=np.int32) * POINT.itemsize
    return pa.Array.from_buffers(pa.binary(), len(x), [None, pa.py_buffer(offsets), pa.py_buffer(points.view("u1"))])


def plain_points(wkb: pa.Array) -> tuple[Floats, Floats] | None:
    """x and y, if every geometry is a little-endian point in two dimensions."""
    wkb = wkb.cast(pa.binary())
    if len(wkb) and not wkb.null_count:
        offsets = np.frombuffer(wkb.buffers()[1], np.int32, len(wkb) + 1, 4 * wkb.offset)
        if (np.diff(offsets) == POINT.itemsize).all():
            points = np.frombuffer(wkb.buffers()[2], POINT, len(wkb), offsets[0])
            if (points["little_endian"] == 1).all() and (points["kind"] == 1).all():
                return points["x"].copy(), points["y"].copy()
    return None


def to_points(wkb: pa.Array) -> tuple[Floats, Floats, int]:
    """x and y, which are NaN for all but points; and how many geometries were of another kind."""
    if points := plain_points(wkb):
        return *points, 0

    import shapely

    shapes = shapely.from_wkb(wkb.to_numpy(zero_copy_only=False), on_invalid="ignore")
    is_point = (shapely.get_dimensions(shapes) == 0) & (shapely.get_num_coordinates(shapes) == 1)
    x, y = np.full((2, len(shapes)), np.nan)
    x[is_point], y[is_point] = shapely.get_coordinates(shapes[is_point]).T
    return x, y, int(np.count_nonzero(~is_point & (shapely.get_num_coordinates(shapes) > 0)))


def centroids(wkb: pa.Array) -> tuple[Floats, Floats]:
    if points := plain_points(wkb):
        return points

    import shapely

    middles = shapely.centroid(shapely.from_wkb(wkb.to_numpy(zero_copy_only=False)))
    return shapely.get_x(middles), shapely.get_y(middles)
