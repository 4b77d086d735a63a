"""The public geography of a release: its extent, and the ways between degrees, metres and the source's CRS."""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer

from privgeo_tasks import files
from privgeo_tasks.contract import projection
from privgeo_tasks.contract.model import Contract
from privgeo_tasks.contract.projection import LONLAT, Extent, Floats
from privgeo_tasks.errors import InputError

_transformer = cache(Transformer.from_pipeline)


@dataclass(frozen=True)
class Frame:
    extent: Extent
    source_crs: str  # also the release's
    working_crs: str
    source_to_metres: str  # PROJ pipelines
    lonlat_to_metres: str
    scales: tuple[float, float]  # least and greatest, over the extent
    bounds_m: Extent  # a box around the projected extent

    @classmethod
    def build(cls, contract: Contract, source_crs: CRS) -> "Frame":
        extent = contract.extent
        if extent is None:
            raise InputError("extent: missing; write [west, south, east, north] in degrees.")
        working = projection.parse_crs(contract.crs, "crs") if contract.crs else projection.choose_crs(extent)
        from_lonlat = projection.pipeline(LONLAT, working, extent)
        scales = projection.scale_range(from_lonlat, extent)
        if contract.crs:
            projection.check_named_crs(working, scales)
        if contract.geometry.method == "displace" and projection.scale_error(scales) > projection.MAX_SCALE_ERROR:
            raise InputError(
                "extent: too large for `displace`, whose noise is in metres: no one map keeps distances "
                f"within {projection.MAX_SCALE_ERROR:.0%} over it. Release it by region."
            )
        x, y = _transformer(from_lonlat).transform(*projection.grid(extent))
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
        )

    def save(self, folder: Path) -> None:
        files.write_json(folder / "frame.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Frame":
        saved = files.read_json(folder / "frame.json")
        return cls(**saved | {key: tuple(saved[key]) for key in ("extent", "scales", "bounds_m")})

    def to_metres(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        return _transformer(self.source_to_metres).transform(x, y)

    def to_source(self, x_m: Floats, y_m: Floats) -> tuple[Floats, Floats]:
        return _transformer(self.source_to_metres).transform(x_m, y_m, direction="INVERSE")

    def to_lonlat(self, x_m: Floats, y_m: Floats) -> tuple[Floats, Floats]:
        return _transformer(self.lonlat_to_metres).transform(x_m, y_m, direction="INVERSE")

    def outline_m(self) -> shapely.Geometry:
        """Lines that include the whole edge of where points may fall."""
        return shapely.linestrings(*_transformer(self.lonlat_to_metres).transform(*projection.edge(self.extent)))

    def contains_m(self, x_m: Floats, y_m: Floats) -> NDArray[np.bool_]:
        return self._contains_lonlat(*self.to_lonlat(x_m, y_m))

    def contains(self, x: Floats, y: Floats) -> NDArray[np.bool_]:
        """For coordinates in the source's CRS. NaN and infinity are outside."""
        return self._contains_lonlat(x, y) if self.source_crs == LONLAT else self.contains_m(*self.to_metres(x, y))

    def _contains_lonlat(self, lon: Floats, lat: Floats) -> NDArray[np.bool_]:
        west, south, east, north = self.extent
        lon = np.where(lon > 180, lon - 360, lon)  # some files count from 0 to 360
        across = (lon >= west) & (lon <= east) if west < east else ((lon >= west) | (lon <= east)) & (abs(lon) <= 180)
        inside: NDArray[np.bool_] = across & (lat >= south) & (lat <= north)
        return inside
