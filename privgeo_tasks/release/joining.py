"""A dataset's current releases as one table, in which each row has its release's label and window."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyproj import CRS

from privgeo_tasks.common import files
from privgeo_tasks.contract.extracts import find_extracts
from privgeo_tasks.contract.layer_files import layer_files
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.projection import LONLAT, parse_crs
from privgeo_tasks.ledger.receipts import UNREADABLE
from privgeo_tasks.release import geoparquet, output_file
from privgeo_tasks.release.exports.delimited import iso_text
from privgeo_tasks.release.exports.layer import ExportLayer, Reprojection, unused_name
from privgeo_tasks.release.verification import certified_frame
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import CERTIFICATE_NAME, DATA_NAME, INDEX_NAME, Job, checked_label

ADDED_COLUMNS = ("label", "window_start", "window_end")


@dataclass(frozen=True)
class Part:
    """One current release, whose data matches the index."""

    label: str
    window: tuple[datetime | None, datetime | None]
    data: Path
    certificate: dict[str, Any]

    @classmethod
    def checked(cls, folder: Path, listed: dict[str, Any]) -> "Part":
        """Open a release that the index lists, or refuse one that is missing or has changed."""
        label = checked_label(listed["label"])
        data = folder / label / DATA_NAME
        with suppress(*UNREADABLE):
            if files.digest_file(data) == listed["sha256"]:
                start, end = (listed[key] and datetime.fromisoformat(listed[key]) for key in ("start", "end"))
                return cls(label, (start, end), data, files.read_json(data.with_name(CERTIFICATE_NAME)))
        raise InputError(
            f"The release in {data.parent} is missing or has changed since it was promoted. "
            "Run its label again, which restores it and spends nothing, or withdraw it."
        )

    @cached_property
    def schema(self) -> pa.Schema:
        return pq.read_schema(self.data)

    def batches(self, crs: str) -> Iterator[pa.RecordBatch]:
        """The release's rows, in a CRS."""
        reprojection = Reprojection.between(certified_frame(self.certificate), crs)
        topology = self.certificate["geometry"].get("topology", "independent")
        return ExportLayer(self.data, self.data.parent, self.label, reprojection, topology).stored_batches()


@dataclass(frozen=True)
class Joined:
    """The releases that a dataset's index lists, in the order of their windows."""

    dataset: str
    parts: Sequence[Part]

    @classmethod
    def of(cls, home: Home, dataset: str) -> "Joined":
        index = home.releases / checked_label(dataset) / INDEX_NAME
        try:
            listed = files.read_json(index)["releases"] if index.exists() else []
            parts = [Part.checked(index.parent, release) for release in listed]
        except UNREADABLE:
            raise InputError(f"{index} is damaged. Run any promoted label again, which rewrites it.") from None
        if not parts:
            raise InputError(f"{home.root} has no current release of {dataset!r}. `privgeo ledger` lists them all.")
        return cls(dataset, parts)

    @property
    def rows(self) -> int:
        return sum(part.certificate["rows"] for part in self.parts)

    @cached_property
    def types(self) -> dict[str, list[pa.DataType]]:
        """The type of each column in each release that has it."""
        types: dict[str, list[pa.DataType]] = {}
        for field in (field for part in self.parts for field in part.schema):
            types.setdefault(field.name, []).append(field.type)
        return types

    def notes(self) -> list[str]:
        """How the releases differ, where a user of the table must know."""
        notes = []
        for name, types in self.types.items():
            if lacking := len(self.parts) - len(types):
                notes += [f"{name!r} is null in the rows of {lacking:,} of the releases, which do not have it."]
            if len(set(types)) > 1 and _common_type(types) == pa.string():
                notes += [f"{name!r} is written as text, since its type differs from one release to another."]
        if len(self.parts) > 1 and any("snapshot" in (part.certificate.get("period") or "") for part in self.parts):
            notes += ["Each release is a snapshot of the whole source, so count within a label, and not across them."]
        return notes

    def write_parquet(self, path: Path, crs: str | None = None) -> None:
        """Write the table as GeoParquet, a batch at a time. The default CRS is that of the latest window."""
        crs = crs or self.parts[-1].certificate["crs"]
        schema = self._schema(parse_crs(crs, "--crs"))

        def batches() -> Iterator[dict[str, pa.Array]]:
            for part in self.parts:
                added = dict(zip(schema.names, (part.label, *part.window), strict=False))
                for batch in part.batches(crs):
                    yield {field.name: _column(batch, field, added.get(field.name)) for field in schema}

        geoparquet.write(path, schema, batches())

    def _schema(self, crs: CRS) -> pa.Schema:
        zone = (self.parts[-1].certificate["terms"].get("time") or {}).get("timezone", "UTC")
        added = zip(ADDED_COLUMNS, [pa.string(), *[pa.timestamp("ms", zone)] * 2], strict=True)
        fields = [(unused_name(name, self.types), kind) for name, kind in added]
        names = sorted(self.types, key=geoparquet.GEOMETRY.__eq__)
        fields += [(name, _common_type(self.types[name])) for name in names]
        geometries: dict[str, Any] = {}
        for part in self.parts:
            geo = json.loads(part.schema.metadata[b"geo"])
            for name, column in geo["columns"].items():
                kinds = {*column["geometry_types"], *geometries.get(name, column)["geometry_types"]}
                geometries[name] = column | {"geometry_types": sorted(kinds), "crs": crs.to_json_dict()}
        return pa.schema(fields, {"geo": json.dumps(geo | {"columns": geometries}), "privgeo": geoparquet.NOTICE})


def export(home: Home, dataset: str, output: Path, crs: str | None = None) -> Joined:
    """Write the current releases to one file, in the format that its suffix names. It appears whole or not at all."""
    name, joined = output_file.checked_format(output, home), Joined.of(home, dataset)
    if name == "geojson" and crs and parse_crs(crs, "--crs") != CRS(LONLAT):
        raise InputError("GeoJSON is always in longitude and latitude. Leave out --crs, or choose another format.")
    with output_file.writing(output, dataset, partial(_refuse_to_replace_a_source, home, joined)) as data:
        joined.write_parquet(data, LONLAT if name == "geojson" else crs)
    return joined


def _refuse_to_replace_a_source(home: Home, joined: Joined, replaced: Sequence[Path]) -> None:
    sources: list[Path] = []
    for part in joined.parts if replaced else ():
        with suppress(InputError):  # the label's copy of the contract, or its source, is gone
            job = Job.load_pinned(home, joined.dataset, part.label)
            sources += [file for path in find_extracts(job.contract, job.window, True) for file in layer_files(path)]
    if clashes := {path.resolve() for path in replaced} & {path.resolve() for path in sources}:
        raise InputError(f"{min(clashes)} holds the dataset's own records. Name another file.")


def _common_type(types: Sequence[pa.DataType]) -> pa.DataType:
    """A type that holds the values of all these without loss."""
    if len(set(types)) == 1 or all(getattr(kind, "tz", None) for kind in types):
        return types[-1]
    return pa.float64() if set(types) == {pa.int64(), pa.float64()} else pa.string()


def _column(batch: pa.RecordBatch, field: pa.Field, otherwise: Any) -> pa.Array:
    """A batch's column in the table's type. If the batch has none, every row gets the same value."""
    if field.name not in batch.column_names:
        return pa.repeat(pa.scalar(otherwise, field.type), len(batch))
    array = batch[field.name]
    return (
        iso_text(array) if pa.types.is_timestamp(array.type) and field.type == pa.string() else array.cast(field.type)
    )
