"""Skipping the row groups of a Parquet file whose statistics show that every row would be dropped."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from math import inf

import pyarrow.parquet as pq

from privgeo_tasks.confidential.ingest import tally
from privgeo_tasks.contract import Window
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.projection import LONLAT, Extent, width_degrees
from privgeo_tasks.readers import headers, parquet
from privgeo_tasks.readers.layer import SourceLayer
from privgeo_tasks.readers.opening import completed
from privgeo_tasks.readers.source import OpenSource
from privgeo_tasks.workspace.job import Job

MARGIN_DEGREES = 1e-3  # boxes are often in single precision
MARGIN_S = 86_400  # a time with no offset may be in any zone
SECONDS_PER_STEP = {"Date": 86_400, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}

Range = tuple[float, float]
ANYWHERE = (-inf, inf)


def narrowed(source: OpenSource, job: Job, frame: Frame) -> tuple[OpenSource, Counter[str]]:
    """Return the source without the row groups that can be skipped, and their rows counted by cause."""
    skipped: Counter[str] = Counter()

    def narrow(layer: SourceLayer) -> SourceLayer:
        if layer.parquet_file is None:
            return layer
        metadata, kept = pq.read_metadata(layer.parquet_file), []
        box = _box_columns(layer, job, metadata.metadata or {}) if frame.source_crs == LONLAT else None
        time = job.contract.time and headers.find_column(layer.columns, job.contract.time.column, layer.name)
        for index in range(metadata.num_row_groups):
            group = metadata.row_group(index)
            chunks = {chunk.path_in_schema: chunk for chunk in map(group.column, range(group.num_columns))}
            if box and _is_outside([_degrees(chunks.get(name)) for name in box], frame.extent):
                skipped[tally.OUTSIDE] += group.num_rows
            elif time and job.window and not _overlap(_seconds(chunks.get(time)), _window_s(job.window)):
                skipped[tally.OTHER_WINDOW] += group.num_rows
            else:
                kept.append(index)
        if len(kept) == metadata.num_row_groups:
            return layer
        return completed(parquet.open_layer(layer.parquet_file, source.source, kept), source.source)

    return replace(source, layers=list(map(narrow, source.layers))), skipped


def _box_columns(layer: SourceLayer, job: Job, metadata: Mapping[bytes, bytes]) -> list[str] | None:
    """The columns that bound each row on the west, south, east and north."""
    source = job.contract.source
    if source.area:
        return None
    if source.x and source.y:
        return [headers.find_column(layer.columns, name, layer.name) for name in (source.x, source.y)] * 2
    try:
        box = json.loads(metadata[b"geo"])["columns"][layer.geometry]["covering"]["bbox"]
        return [".".join(box[side]) for side in ("xmin", "ymin", "xmax", "ymax")]
    except (KeyError, TypeError):
        return None


def _is_outside(sides: list[Range], extent: Extent) -> bool:
    """Whether a box misses the extent. One that would not with x and y exchanged is read, for the refusal."""
    x, y = (sides[0][0], sides[2][1]), (sides[1][0], sides[3][1])
    west, south, _, north = extent
    east = west + width_degrees(extent)
    return not any(
        _overlap(lon, (west + turn, east + turn)) and _overlap(lat, (south, north))
        for lon, lat in ((x, y), (y, x))
        for turn in (-360, 0, 360)
    )


def _degrees(chunk: pq.ColumnChunkMetaData | None) -> Range:
    known = chunk and chunk.statistics
    if not known or not known.has_min_max or known.physical_type not in ("DOUBLE", "FLOAT"):
        return ANYWHERE
    return known.min_raw - MARGIN_DEGREES, known.max_raw + MARGIN_DEGREES


def _seconds(chunk: pq.ColumnChunkMetaData | None) -> Range:
    """Return the range of a chunk's times. With missing times it is unknown, since too many refuse the file."""
    known = chunk and chunk.statistics
    if not known or not known.has_min_max or known.null_count != 0:
        return ANYWHERE
    kind = json.loads(known.logical_type.to_json())
    if kind["Type"] not in ("Date", "Timestamp"):
        return ANYWHERE
    step_s = SECONDS_PER_STEP[kind.get("timeUnit", "Date")]
    return known.min_raw * step_s - MARGIN_S, known.max_raw * step_s + MARGIN_S


def _window_s(window: Window) -> Range:
    return window.start.timestamp(), window.end.timestamp()


def _overlap(first: Range, second: Range) -> bool:
    """Whether two ranges overlap, or have a bound that is NaN, as old writers leave it."""
    return not (first[1] < second[0] or first[0] > second[1])
