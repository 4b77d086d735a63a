"""The public geography of a release: its extent and polygons, and the ways between degrees, metres and the source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np
import shapely
from pydantic import Field, InstanceOf
from pyproj import CRS

from privgeo_tasks.common import files
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract.areas import AreaColumn
from privgeo_tasks.contract.model import Contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import projection
from privgeo_tasks.geo.place_layer import PlaceLayer
from privgeo_tasks.geo.polygons import PolygonLayer, Polygons
from privgeo_tasks.geo.projection import LONLAT, Extent, transformer
from privgeo_tasks.methods import method_of


@dataclass(frozen=True)
class Frame:
    """A release's extent, CRSs and public polygons. `Territory` says what lies inside them."""

    extent: Extent
    source_crs: str  # also the release's
    working_crs: str
    source_to_metres: str  # PROJ pipelines
    lonlat_to_metres: str
    scales: tuple[float, float]  # least and greatest, over the extent
    bounds_m: Extent  # a box around the projected extent
    boundary: Polygons | None = None
    areas: Mapping[str, Polygons] = field(default_factory=dict)
    place_on: Annotated[InstanceOf[PlaceLayer] | None, Field(exclude=True)] = None  # saved apart, as arrays

    @classmethod
    def build(
        cls,
        contract: Contract,
        source_crs: CRS,
        boundary: PolygonLayer | None = None,
        areas: Mapping[str, PolygonLayer] | None = None,
    ) -> "Frame":
        """Choose the working CRS and the transformations, from the contract and public layers alone."""
        coded = contract.source.area
        outline = areas[coded] if coded and areas else boundary
        extent = contract.extent or (outline.extent() if outline else None)
        if extent is None:
            raise InputError("extent: missing; write [west, south, east, north] in degrees.")
        working = projection.parse_crs(contract.crs, "crs") if contract.crs else projection.choose_crs(extent)
        from_lonlat = projection.pipeline(LONLAT, working, extent)
        scales = projection.scale_range(from_lonlat, extent)
        if contract.crs:
            projection.check_named_crs(working, scales)
        if method_of(contract).moves_vertices and projection.scale_error(scales) > projection.MAX_SCALE_ERROR:
            raise InputError(
                "extent: too large for `displace`, whose noise is in metres: no one map keeps distances "
                f"within {projection.MAX_SCALE_ERROR:.0%} over it. Release it by region."
            )
        x, y = transformer(from_lonlat).transform(*projection.grid(extent))
        margin_m = 0.005 * max(np.ptp(x), np.ptp(y))  # edges bulge between the grid's points
        west, south = np.floor([x.min() - margin_m, y.min() - margin_m]).tolist()
        east, north = np.ceil([x.max() + margin_m, y.max() + margin_m]).tolist()
        return cls(
            extent=extent,
            source_crs=source_crs.to_string(),
            working_crs=working.to_string(),
            source_to_metres=projection.pipeline(source_crs, working, extent),
            lonlat_to_metres=from_lonlat,
            scales=scales,
            bounds_m=(west, south, east, north),
            boundary=Polygons.build(boundary, working, extent) if boundary else None,
            areas={
                name: Polygons.build(layer, working, extent, name == coded) for name, layer in (areas or {}).items()
            },
        )

    def digest(self) -> str:
        """A hash of the geography that binds a label. PROJ's pipelines are left out, since upgrades change them."""
        layers = {
            name: (layer.values, layer.parts, layer.part_codes, *layer.populations)
            for name, layer in self.areas.items()
        }
        geography = [self.extent, self.source_crs, self.boundary and self.boundary.parts, layers]
        return files.digest_json([*geography, self.place_on.digest] if self.place_on else geography)

    @cached_property
    def area_columns(self) -> dict[str, AreaColumn]:
        """The released column of each layer of areas. A point may lie in no area, while a code always names one."""
        return {
            name: AreaColumn(type="category", values=layer.values, nullable=not layer.locates_records)
            for name, layer in self.areas.items()
        }

    @property
    def coded_layer(self) -> Polygons:
        """The layer of `source.area`."""
        return next(layer for layer in self.areas.values() if layer.locates_records)

    @property
    def anchors(self) -> Floats:
        """The point of each area of `source.area`, as rows of x and y in the release's CRS."""
        return self.coded_layer.anchors

    @cached_property
    def anchors_m(self) -> Floats:
        return np.column_stack(self.to_metres(*self.anchors.T))

    def sized(self, contract: Contract) -> Contract:
        """Return the contract to plan by, which knows how many areas locate its records."""
        return contract.with_area_count(len(self.anchors)) if contract.source.area else contract

    def to_metres(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        return transformer(self.source_to_metres).transform(x, y)

    def to_source(self, x_m: Floats, y_m: Floats) -> tuple[Floats, Floats]:
        return transformer(self.source_to_metres).transform(x_m, y_m, direction="INVERSE")

    def to_lonlat(self, x_m: Floats, y_m: Floats) -> tuple[Floats, Floats]:
        return transformer(self.lonlat_to_metres).transform(x_m, y_m, direction="INVERSE")

    def from_lonlat(self, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
        return transformer(self.lonlat_to_metres).transform(lon, lat)

    @cached_property
    def boundary_m(self) -> shapely.Geometry | None:
        """The boundary as one polygon in the working CRS."""
        return self.boundary.union_m(self.bounds_m) if self.boundary else None
