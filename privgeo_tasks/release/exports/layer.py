"""A release's features, batch by batch and in the CRS of an export."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import shapely
from pyproj import CRS, Transformer

from privgeo_tasks.common import parallel
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import projection, wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.release.exports import CannotHold
from privgeo_tasks.release.geoparquet import GEOMETRY, geometry_columns

BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Reprojection:
    """The way from a release's CRS to an export's. It has no transformer where they are the same."""

    crs: CRS
    transformer: Transformer | None

    @classmethod
    def between(cls, frame: Frame, target: str) -> "Reprojection":
        crs = projection.parse_crs(target, "output.crs")
        if crs == CRS(frame.source_crs):
            return cls(crs, None)
        from_lonlat = Transformer.from_pipeline(projection.pipeline(projection.LONLAT, crs, frame.extent))
        if not np.isfinite(from_lonlat.transform(*projection.grid(frame.extent))).all():
            raise InputError(f"output.crs: {crs.name!r} does not reach over the whole extent. Write another.")
        return cls(crs, Transformer.from_pipeline(projection.pipeline(frame.source_crs, crs, frame.extent)))

    def apply(self, encoded: pa.Array) -> pa.Array:
        if self.transformer is None:
            return encoded
        if points := wkb.plain_points(encoded):
            return wkb.from_points(*self.transformer.transform(*points))
        shapes = shapely.from_wkb(encoded.to_numpy(zero_copy_only=False))
        shapes = shapely.transform(shapes, self.transformer.transform, interleaved=False)
        broken = ~shapely.is_valid(shapes)  # edges that all but touched can cross on another map
        shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
        return pa.array(shapely.to_wkb(shapes), pa.binary())


@dataclass(frozen=True)
class ExportLayer:
    """A release, as the writer of a format sees it."""

    data: Path
    folder: Path  # to write in
    name: str
    reprojection: Reprojection
    topology: str

    @cached_property
    def stored_schema(self) -> pa.Schema:
        return pq.read_schema(self.data)

    @cached_property
    def schema(self) -> pa.Schema:
        """The schema of `batches`."""
        return self._with_one_geometry(pa.RecordBatch.from_pylist([], self.stored_schema)).schema

    @property
    def fields(self) -> list[pa.Field]:
        return [field for field in self.schema if field.name != GEOMETRY]

    @property
    def notice(self) -> str:
        return str(self.stored_schema.metadata[b"privgeo"].decode())

    @property
    def geometry_type(self) -> str:
        """One type for the layer, as most formats want. All but points are written as multi-part."""
        kinds = json.loads(self.stored_schema.metadata[b"geo"])["columns"][GEOMETRY]["geometry_types"]
        return "Point" if kinds == ["Point"] else "Multi" + kinds[0].removeprefix("Multi")

    def path(self, suffix: str) -> Path:
        return self.folder / (self.data.stem + suffix)

    def columns(self, kind: pa.DataType) -> Iterator[tuple[str, pa.ChunkedArray]]:
        """Yield the name and the values of each column of one type."""
        with pq.ParquetFile(self.data) as file:
            for position, field in enumerate(self.stored_schema):
                if field.type == kind:  # by position, since Arrow reads a dot in a name as a path
                    yield field.name, file.reader.read_column(position)

    def refuse_control_characters(self) -> None:
        """Refuse control characters in names, and NUL in values. GDAL ends text at a NUL, and XML holds few others."""
        if names := [field.name for field in self.fields if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", field.name)]:
            raise CannotHold(f"The name {names[0]!r} has a control character")
        self.refuse_text(r"\x00", "has a NUL character, at which it would be cut")

    def refuse_text(self, pattern: str, reason: str) -> None:
        """Raise `CannotHold` if any text matches the pattern."""
        for name, text in self.columns(pa.string()):
            if pc.match_substring_regex(text.unique(), pattern).true_count:
                raise CannotHold(f"A value of the column {name!r} {reason}")

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Return the features in batches, reprojected, for a format that has one geometry."""
        return map(self._with_one_geometry, self.stored_batches())

    def _with_one_geometry(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Replace a trip's destination by two columns of coordinates, such as `to_lon` and `to_lat`."""
        axes = ("lon", "lat") if self.reprojection.crs.is_geographic else ("x", "y")
        for name in self._destinations:
            coordinates, batch = wkb.to_points(batch[name])[:2], batch.drop_columns(name)
            for axis, values in zip(axes, coordinates, strict=True):
                batch = batch.append_column(unused_name(f"{name}_{axis}", batch.column_names), pa.array(values))
        return batch

    @property
    def _destinations(self) -> list[str]:
        return [name for name in geometry_columns(self.stored_schema) if name != GEOMETRY]

    def stored_batches(self) -> Iterator[pa.RecordBatch]:
        """Return the features in batches, reprojected, with every geometry column.

        Polygons are refitted at once, since GDAL would hide a refusal that came while it reads.
        """
        must_refit = self.reprojection.transformer is not None and self.topology in ("disjoint", "coverage")
        return self._batches(self._refitted() if must_refit else None)

    def _batches(self, refitted: pa.Array | None) -> Iterator[pa.RecordBatch]:
        start = 0
        with pq.ParquetFile(self.data) as file:
            for batch in file.iter_batches(BATCH_ROWS):
                rows, start = slice(start, start + len(batch)), start + len(batch)
                moved = self.reprojection.apply(batch[GEOMETRY]) if refitted is None else refitted[rows]
                for name in self._destinations:
                    batch = batch.set_column(batch.column_names.index(name), name, self.reprojection.apply(batch[name]))
                yield batch.set_column(batch.column_names.index(GEOMETRY), GEOMETRY, moved)

    def _refitted(self) -> pa.Array:
        from privgeo_tasks.topology.reprojected import refitted

        with pq.ParquetFile(self.data) as file:
            moved = self.reprojection.apply(file.read([GEOMETRY])[GEOMETRY].combine_chunks())
        polygons = refitted(wkb.parse(moved), self.topology == "coverage", parallel.executor())
        return pa.array(shapely.to_wkb(polygons), pa.binary())


def unused_name(wanted: str, taken: Collection[str], max_bytes: int | None = None) -> str:
    """Return `wanted`, or if that is taken `wanted_2` and so on. Formats compare names without letter case."""
    folded = {name.casefold() for name in taken}
    endings = (f"_{number}" if number > 1 else "" for number in count(1))
    names = (wanted.encode()[: max_bytes and max_bytes - len(end)].decode(errors="ignore") + end for end in endings)
    return next(name for name in names if name.casefold() not in folded)
