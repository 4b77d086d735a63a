"""Features as columns of the snapshot, in the source's own coordinates.

A feature is its dimension, its first vertex, the bytes of its other vertices, and the bytes of its paths' lengths,
negative for holes. A layer of points is then plain numbers, which are quick to hash.
"""

import numpy as np
import pyarrow as pa

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.common.ragged import offsets_of
from privgeo_tasks.geo.structure import Structure

STORED = ["dimension", "first x", "first y", "other vertices", "paths"]


def to_columns(structure: Structure, xy: Floats) -> dict[str, object]:
    """Encode features as the `STORED` columns."""
    offsets = structure.vertex_offsets
    lengths = -np.diff(structure.path_offsets)
    lengths[structure.part_offsets[:-1]] *= -1
    columns = (
        np.full(structure.feature_count, float(structure.dimension)),
        *xy[offsets[:-1]].T,
        _as_bytes(np.delete(xy, offsets[:-1], axis=0), 16 * (offsets - np.arange(len(offsets)))),
        _as_bytes(lengths.astype("<i4"), 4 * structure.part_offsets[structure.feature_offsets]),
    )
    return dict(zip(STORED, columns, strict=True))


def from_columns(table: pa.Table) -> tuple[Structure, Floats]:
    """Decode the `STORED` columns into a structure with no shared vertex, and its vertices."""
    dimension, first_x, first_y = (table[name].to_numpy() for name in STORED[:3])
    others, other_offsets = _from_bytes(table["other vertices"], np.dtype("<c16"))
    lengths, paths_by_feature = _from_bytes(table["paths"], np.dtype("<i4"))
    xy = np.insert(others.view(np.float64).reshape(-1, 2), other_offsets[:-1], np.column_stack([first_x, first_y]), 0)
    part_offsets = np.flatnonzero(np.append(lengths > 0, True))
    feature_offsets = offsets_of((lengths > 0).astype(np.int64))[paths_by_feature]
    path_offsets = offsets_of(np.abs(lengths))
    return Structure(int(dimension[0]), np.arange(len(xy)), path_offsets, part_offsets, feature_offsets), xy


def _as_bytes(flat: np.ndarray, offsets: Indices) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(flat.tobytes())]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _from_bytes(column: pa.ChunkedArray, dtype: np.dtype) -> tuple[np.ndarray, Indices]:
    _, offsets, flat = column.cast(pa.large_binary()).combine_chunks().buffers()
    offsets = np.frombuffer(offsets, np.int64, len(column) + 1) // dtype.itemsize
    return np.frombuffer(flat or b"", dtype, offsets[-1]), offsets
