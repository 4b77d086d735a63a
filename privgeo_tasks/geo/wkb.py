"""Read and write well-known binary (WKB). Points go as whole arrays, with no object for each point."""

import struct
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats

POINT = np.dtype([("little_endian", "u1"), ("kind", "<u4"), ("x", "<f8"), ("y", "<f8")])
SHALLOW_BYTES = 9000  # room for a thousand nested headers


def from_points(x: Floats, y: Floats) -> pa.Array:
    """Encode points as WKB."""
    points = np.empty(len(x), POINT)
    points["little_endian"], points["kind"], points["x"], points["y"] = 1, 1, x, y
    offsets = np.arange(0, (len(x) + 1) * POINT.itemsize, POINT.itemsize, dtype=np.int32)
    return pa.Array.from_buffers(pa.binary(), len(x), [None, pa.py_buffer(offsets), pa.py_buffer(points.view("u1"))])


def from_shapes(shapes: NDArray[Any]) -> pa.Array:
    """Encode Shapely geometries as WKB, with null for None. Points may lose their heights."""
    import shapely

    if (shapely.get_type_id(shapes) == shapely.GeometryType.POINT).all():
        xy = shapely.get_coordinates(shapes)
        if len(xy) == len(shapes):  # none is empty
            return from_points(*xy.T)
    return pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.binary())


def plain_points(wkb: pa.Array) -> tuple[Floats, Floats] | None:
    """Decode x and y, if every geometry is a little-endian point in two dimensions."""
    wkb = wkb.cast(pa.binary())
    if len(wkb) and not wkb.null_count:
        offsets = np.frombuffer(wkb.buffers()[1], np.int32, len(wkb) + 1, 4 * wkb.offset)
        if (np.diff(offsets) == POINT.itemsize).all():
            points = np.frombuffer(wkb.buffers()[2], POINT, len(wkb), offsets[0])
            if (points["little_endian"] == 1).all() and (points["kind"] == 1).all():
                return points["x"].copy(), points["y"].copy()
    return None


def to_points(wkb: pa.Array) -> tuple[Floats, Floats, int]:
    """Decode x and y, which are NaN for all but points, and count the geometries of another kind."""
    if points := plain_points(wkb):
        return *points, 0

    import shapely

    shapes = parse(wkb)
    is_point = (shapely.get_dimensions(shapes) == 0) & (shapely.get_num_coordinates(shapes) == 1)
    x, y = np.full((2, len(shapes)), np.nan)
    x[is_point], y[is_point] = shapely.get_coordinates(shapes[is_point]).T
    return x, y, int(np.count_nonzero(~is_point & (shapely.get_num_coordinates(shapes) > 0)))


def centroids(wkb: pa.Array) -> tuple[Floats, Floats]:
    """The x and y of each geometry's centroid, which are NaN for an empty one."""
    if points := plain_points(wkb):
        return points

    import shapely

    x, y, _, _ = shapely.bounds(shapely.centroid(parse(wkb))).T
    return x, y


def parse(wkb: pa.Array) -> NDArray[Any]:
    """Decode Shapely geometries, with None for what cannot be read. Open rings are closed."""
    import shapely

    # GEOS reads nested collections by recursion, and enough of them would overflow its stack.
    rows = [
        None if row and len(row) > SHALLOW_BYTES and not _is_flat(row) else row
        for row in wkb.to_numpy(zero_copy_only=False)
    ]
    return np.asarray(shapely.from_wkb(np.array(rows, object), on_invalid="fix"))


def _is_flat(row: bytes) -> bool:
    """Whether the WKB is a point, line or polygon, or a collection of nothing else."""
    at, is_outermost, left = 0, True, 1
    try:
        while left:
            count_at = struct.Struct("<I" if row[at] else ">I").unpack_from
            (code,) = count_at(row, at + 1)
            extras, kind = divmod(code & 0xFFFF, 1000)  # ISO counts Z and M in thousands; PostGIS sets the top bits
            vertex_bytes = 8 * (2 + (extras | code >> 31 | code >> 29 & 2).bit_count())
            at += 9 if code >> 29 & 1 else 5
            if kind > 3 and not is_outermost:
                return False
            left, is_outermost = left - 1, False
            if kind == 1:
                at += vertex_bytes
                continue
            (count,), at = count_at(row, at), at + 4
            if kind == 2:
                at += count * vertex_bytes
            elif kind == 3:
                for _ in range(count):
                    at += 4 + count_at(row, at)[0] * vertex_bytes
            else:
                left = count
    except (IndexError, struct.error):
        return False
    return True
