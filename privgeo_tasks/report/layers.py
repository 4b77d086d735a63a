"""What a map shows of a layer: every line or polygon where they are few enough, and otherwise a sample as dots."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from numpy.typing import NDArray

from privgeo_tasks.columns.records import Records, stride_for
from privgeo_tasks.common.ragged import run_of_each
from privgeo_tasks.geo import projection, wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import Geometries
from privgeo_tasks.geo.structure import POLYGONS
from privgeo_tasks.methods import method_of
from privgeo_tasks.release import geoparquet
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.report.maps import MapLayer, Outlines
from privgeo_tasks.scores.comparison import ExactComparison
from privgeo_tasks.workspace.job import Job

TITLE = "Released"
MAX_SITES = 25_000
MAX_GEOMETRY_BYTES = 32 << 20


def released_layer(job: Job, release: WrittenRelease, sample: Records) -> MapLayer:
    """The release's layer, from its sample and, if that is all of it, its shapes."""
    metadata = pq.read_metadata(release.path)
    position, groups = metadata.schema.names.index(geoparquet.GEOMETRY), range(metadata.num_row_groups)
    size = sum(metadata.row_group(group).column(position).total_uncompressed_size for group in groups)
    if not method_of(job.contract).keeps_features or len(sample) < release.rows or size > MAX_GEOMETRY_BYTES:
        return MapLayer(TITLE, sample, release.rows)

    stored = [geoparquet.read_row_group(release.path, group, [geoparquet.GEOMETRY]) for group in groups]
    encoded = pa.concat_arrays([part[geoparquet.GEOMETRY] for part in stored])
    if wkb.plain_points(encoded):
        return MapLayer(TITLE, sample, release.rows)
    shapes = shapely.from_wkb(encoded.to_numpy(zero_copy_only=False))
    shapes_m = shapely.transform(shapes, release.frame.to_metres, interleaved=False)
    return MapLayer(TITLE, sample, release.rows, outlines_of(shapes_m))


def real_layer(real: ExactComparison, frame: Frame) -> MapLayer:
    """The records' layer, for the custodian's comparison only."""
    if not real.features:
        return MapLayer("Real", real.sample, real.rows)
    structure, xy = real.features
    xy_m = np.column_stack(frame.to_metres(*xy[structure.vertex_ids].T))
    path_of_vertex = run_of_each(structure.path_offsets)
    feature_of_path = run_of_each(structure.part_offsets[structure.feature_offsets])
    outlines = Outlines.of(structure.dimension, xy_m, path_of_vertex, feature_of_path)
    return MapLayer("Real", real.sample, real.rows, outlines)


def public_layers(frame: Frame) -> dict[str, Geometries]:
    """The lines and points of the contract's public geography, in metres, by their names in a legend."""
    edge = shapely.linestrings([np.column_stack(frame.from_lonlat(*projection.edge(frame.extent)))])
    outer = {"Boundary": frame.boundary.outlines_m(frame.bounds_m)} if frame.boundary else {"Edge of the extent": edge}
    named = {f"Areas: {name}": areas for name, areas in frame.areas.items() if not areas.locates_records}
    inner = {title: areas.outlines_m(frame.bounds_m) for title, areas in named.items()}
    if frame.place_on:
        sites_m = frame.place_on.xy_m
        inner["The public layer that points lie on"] = shapely.points(sites_m[:: stride_for(len(sites_m), MAX_SITES)])
    return outer | inner


def outlines_of(shapes_m: NDArray[Any]) -> Outlines | None:
    """The lines or rings of Shapely geometries."""
    dimension = shapely.get_dimensions(shapes_m).max()
    paths, feature_of_path = shapely.get_parts(shapes_m, return_index=True)
    if dimension == POLYGONS:
        paths, part_of_ring = shapely.get_rings(paths, return_index=True)
        feature_of_path = feature_of_path[part_of_ring]
    xy_m, path_of_vertex = shapely.get_coordinates(paths, return_index=True)
    return Outlines.of(dimension, xy_m, path_of_vertex, feature_of_path)
