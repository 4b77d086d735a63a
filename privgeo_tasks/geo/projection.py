"""Choosing and checking the working CRS. All of it follows from the extent, never from records."""

import warnings
from functools import cache
from typing import Any

import numpy as np
from pyproj import CRS, Geod, Transformer, network
from pyproj.exceptions import CRSError
from pyproj.transformer import AreaOfInterest, TransformerGroup

from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.errors import InputError

# A downloaded grid would make results depend on the day.
network.set_network_enabled(False)  # type: ignore[attr-defined]

Extent = tuple[float, float, float, float]

LONLAT = "EPSG:4326"
MAX_SCALE_ERROR = 0.01
AZIMUTHAL_REACH_M = 10_100_000  # a hemisphere
GRID_SIDE = 33
EDGE_STEPS = 256
OFF_THE_MAP_M = 1e9

transformer = cache(Transformer.from_pipeline)


def parse_crs(declared: Any, key: str) -> CRS:
    """A declared CRS in two dimensions, under its authority's code if it has one, so that formats spell it alike."""
    try:
        crs = CRS.from_user_input(declared).to_2d()
    except CRSError:
        raise InputError(f"{key} is not a CRS that PROJ knows. Write one such as EPSG:4326.") from None
    if not (crs.is_geographic or crs.is_projected):
        raise InputError(f"{key} is {crs.name!r}, which is not tied to the Earth. Write one such as EPSG:4326.")
    if crs.equals(LONLAT, ignore_axis_order=True):
        return CRS(LONLAT)
    authority = crs.to_authority()
    return CRS.from_authority(*authority) if authority else crs


def width_degrees(extent: Extent) -> float:
    return (extent[2] - extent[0]) % 360 or 360


def extent_contains(extent: Extent, lon: Floats, lat: Floats) -> Mask:
    """Which positions lie in an extent, which may cross the antimeridian."""
    west, south, east, north = extent
    lon = np.where(lon > 180, lon - 360, lon)  # some files count from 0 to 360
    across = (lon >= west) & (lon <= east) if west < east else ((lon >= west) | (lon <= east)) & (abs(lon) <= 180)
    return np.asarray(across & (lat >= south) & (lat <= north))


def grid(extent: Extent) -> tuple[Floats, Floats]:
    """The longitudes and latitudes of a regular grid over the extent."""
    lon, lat = np.meshgrid(
        extent[0] + np.linspace(0, width_degrees(extent), GRID_SIDE), np.linspace(extent[1], extent[3], GRID_SIDE)
    )
    return lon.ravel(), lat.ravel()


def edge(extent: Extent) -> tuple[Floats, Floats]:
    """The extent's edge as a closed ring, a hair inside so that none of it falls on the far side of a world map."""
    along, corners = np.linspace(0, 4, 4 * EDGE_STEPS + 1), np.array([0, 0, 1, 1, 0, 0]).clip(1e-9, 1 - 1e-9)
    east, north = (np.interp(along, range(5), shares) for shares in (corners[1:], corners[:-1]))
    return extent[0] + east * width_degrees(extent), extent[1] + north * (extent[3] - extent[1])


@cache  # each window of a series asks again
def pipeline(source: CRS | str, target: CRS | str, extent: Extent) -> str:
    """One fixed PROJ operation between two CRSs. PROJ would otherwise switch datum shifts, and tear the plane."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about grids that we never use
        group = TransformerGroup(source, target, always_xy=True, area_of_interest=AreaOfInterest(*extent))
    if not group.transformers:
        raise InputError(f"PROJ has no way from {CRS(source).name!r} to {CRS(target).name!r} over this extent.")
    return str(group.transformers[0].definition)


def choose_crs(extent: Extent) -> CRS:
    """An equal-area CRS centred on the extent: true to 0.1% within 570 km, and fit for counting at any size."""
    west, south, _, north = extent
    width = width_degrees(extent)
    lon, lat = (west + width / 2 + 180) % 360 - 180, (south + north) / 2
    if width > 180 and south * north >= 0:
        lat = 90 if north > 0 else -90
    lons, lats = grid(extent)
    _, _, distances_m = Geod(ellps="WGS84").inv(np.full_like(lons, lon), np.full_like(lats, lat), lons, lats)
    projection = f"laea +lat_0={lat:.9f}" if distances_m.max() <= AZIMUTHAL_REACH_M else "cea +lat_ts=30"
    return CRS(f"+proj={projection} +lon_0={lon:.9f} +datum=WGS84 +units=m")


def scale_range(from_lonlat: str, extent: Extent) -> tuple[float, float]:
    """The least and greatest length that one metre of ground takes on the map, in any direction."""
    lon, lat = grid(extent)
    lat = np.clip(lat, -89.999, 89.999)
    project, ellipsoid = transformer(from_lonlat).transform, Geod(ellps="WGS84")
    steps = [ellipsoid.fwd(lon, lat, np.full_like(lon, azimuth), np.ones_like(lon))[:2] for azimuth in (0, 90)]
    with np.errstate(invalid="ignore"):
        jacobians = np.array([np.subtract(project(*step), project(lon, lat)) for step in steps]).T
    if not np.isfinite(jacobians).all():
        return 0.0, np.finfo(np.float64).max.item()
    scales = np.linalg.svd(jacobians, compute_uv=False)
    return round(float(scales.min()), 6), round(float(scales.max()), 6)


def check_named_crs(crs: CRS, scales: tuple[float, float]) -> None:
    """Refuse a working CRS that is not in metres, or that distorts distances over the extent."""
    advice = "Remove `crs`, and one is chosen from the extent."
    unit = crs.axis_info[0].unit_name
    if unit != "metre":
        raise InputError(f"crs: {crs.name!r} has the unit {unit!r}, but the working CRS must be in metres. {advice}")
    if scale_error(scales) > MAX_SCALE_ERROR:
        raise InputError(
            f"crs: the scale of {crs.name!r} runs from {scales[0]:.3g} to {scales[1]:.3g} over the extent, "
            f"and must stay within {MAX_SCALE_ERROR:.0%} of 1. {advice}"
        )


def scale_error(scales: tuple[float, float]) -> float:
    """The largest share by which the map shrinks or stretches a distance."""
    return max(1 - scales[0], scales[1] - 1)
