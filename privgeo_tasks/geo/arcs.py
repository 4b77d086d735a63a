"""Turn curved well-known binary into straight segments, the same number for every arc.

GDAL and PostGIS take a step for every few degrees. `displace` publishes vertex counts, which would then show each
arc's true sweep.
"""

import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

SEGMENTS_PER_ARC = 16

LINE, POLYGON, MULTI_LINE, MULTI_POLYGON = 2, 3, 5, 6
ARCS, COMPOUND_CURVE, CURVE_POLYGON, MULTI_CURVE, MULTI_SURFACE = CURVED_KINDS = range(8, 13)
CURVED_CODES = [(zm + kind).to_bytes(2, "little") for zm in (0, 1000, 2000, 3000) for kind in CURVED_KINDS]

Path = NDArray[np.complex128]


def is_curved(encoded: pa.Array) -> pa.Array:
    """Whether each geometry is of a curved type, in little-endian ISO WKB as GDAL and PostGIS write it."""
    return pc.is_in(pc.binary_slice(encoded, 1, 3), pa.array(CURVED_CODES))


def straightened(encoded: pa.Array) -> pa.Array:
    """The same geometries with no curves. One that cannot be read becomes null."""
    curved = is_curved(encoded)
    if not curved.true_count:
        return encoded
    rows = [_straightened(row) for row in encoded.filter(curved).to_pylist()]
    return pc.replace_with_mask(encoded, curved, pa.array(rows, encoded.type))


def _straightened(row: bytes) -> bytes | None:
    try:
        with np.errstate(all="ignore"):  # coordinates that are not finite are refused later
            return _Reader(row).geometry()
    except (ValueError, IndexError, struct.error):
        return None


class _Reader:
    """Reads one curved geometry from WKB, and writes it again with straight segments."""

    def __init__(self, row: bytes) -> None:
        self._row, self._at = row, 0
        self._order, self._axes = "<", 2

    def geometry(self) -> bytes:
        kind = self._kind()
        if kind == MULTI_CURVE:
            return _packed(MULTI_LINE, [_line(self._curve(self._kind())) for _ in range(self._count())])
        if kind == MULTI_SURFACE:
            return _packed(MULTI_POLYGON, [self._surface(self._kind()) for _ in range(self._count())])
        return self._surface(kind) if kind == CURVE_POLYGON else _line(self._curve(kind))

    def _surface(self, kind: int) -> bytes:
        if kind not in (POLYGON, CURVE_POLYGON):
            raise ValueError("not a surface")
        rings = [self._curve(LINE if kind == POLYGON else self._kind()) for _ in range(self._count())]
        return _packed(POLYGON, [_counted(ring) for ring in rings])

    def _curve(self, kind: int) -> Path:
        if kind != COMPOUND_CURVE:
            return self._piece(kind)
        return np.concatenate([np.empty(0, complex), *(self._piece(self._kind()) for _ in range(self._count()))])

    def _piece(self, kind: int) -> Path:
        """Read a line or a string of arcs, as points."""
        count = self._count()
        numbers = np.frombuffer(self._row, f"{self._order}f8", count * self._axes, self._at)
        self._at += numbers.nbytes
        points = numbers.reshape(count, self._axes)[:, :2].astype(np.float64).view(np.complex128).ravel()
        if kind == LINE or not count:
            return points
        if kind != ARCS or count % 2 == 0:
            raise ValueError("not a curve")
        return np.concatenate([_arc(*points[at : at + 3]) for at in range(0, count - 2, 2)])

    def _kind(self) -> int:
        """Read a geometry's header, and return its type."""
        self._order = "<" if self._row[self._at] else ">"
        self._at += 1
        extras, kind = divmod(self._count(), 1000)
        self._axes = 2 + extras.bit_count()
        return kind

    def _count(self) -> int:
        self._at += 4
        return int(struct.unpack_from(f"{self._order}I", self._row, self._at - 4)[0])


def _arc(start: np.complex128, through: np.complex128, end: np.complex128) -> Path:
    """Evenly spaced points on the circular arc, both ends included."""
    if (end.real, end.imag) < (start.real, start.imag):  # neighbours draw one arc both ways, and must get one result
        return _arc(end, through, start)[::-1]
    along = np.linspace(0, 1, SEGMENTS_PER_ARC + 1)
    if start == end:  # a whole circle, with `through` opposite
        points = start + (start - through) / 2 * (np.exp(2j * np.pi * along) - 1)
    else:
        turn = (end - through) * np.conj(through - start)
        half_sweep = np.angle(turn) if turn.imag else 0.0
        chords = along * np.sinc(along * half_sweep / np.pi) / np.sinc(half_sweep / np.pi)
        points = start + (end - start) * chords * np.exp(1j * (along - 1) * half_sweep)
    return np.concatenate([[start], points[1:-1], [end]])


def _line(path: Path) -> bytes:
    return struct.pack("<BI", 1, LINE) + _counted(path)


def _counted(path: Path) -> bytes:
    """Encode a path as WKB does: its length, then its points."""
    return struct.pack("<I", len(path)) + path.astype("<c16").tobytes()


def _packed(kind: int, members: list[bytes]) -> bytes:
    """Encode a geometry that is made of the encoded `members`."""
    return struct.pack("<BII", 1, kind, len(members)) + b"".join(members)
