"""The lattice on which `displace` adds its noise, and how much noise a vertex needs. All of it is public.

Neighbours: the vertices of one feature each move by up to the radius, on the ground. Under `independent` a
vertex belongs to one feature, so it may move onto or off another's. Otherwise shared vertices stay shared.
Sensitivity: the projection stretches that by at most its greatest scale, clamping to a box stretches nothing, and
rounding both positions to the lattice adds at most √2 steps. A feature's k distinct vertices then move by at most √k
times that in L2. Each vertex's σ is stretched by √k for the largest k among the features that have it, so the
squared moves over their variances sum to no more than those of a lone point: ρ-zCDP (Canonne, Kamath and Steinke 2020).
"""

import math

import numpy as np
from pyproj import Geod

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.contract import Contract
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import Measurement

CHARGE = "displacement"
STEPS_PER_RADIUS = 100
REACH_M = 200_000  # the scale is known this far beyond the extent, and ingestion refuses what lies further out
SCALE_MARGIN = 1.001  # for the places and directions between those that are tried, and for rounding in PROJ
MEDIAN_DISTANCE_SIGMAS = math.sqrt(2 * math.log(2))  # of the Rayleigh distribution
COUNT_BITS = 6  # vertex counts are rounded up to so many bits, since each σ needs a table of its own


def step_m(contract: Contract) -> float:
    """The spacing of the lattice."""
    return (contract.geometry.radius_m or 0) / STEPS_PER_RADIUS


def measurement(contract: Contract, frame: Frame) -> Measurement:
    """The measurement of one vertex's position, with its sensitivity in steps of the lattice."""
    scale = _greatest_scale(frame, REACH_M + (contract.geometry.radius_m or 0))
    return Measurement(CHARGE, CHARGE, 1.0, STEPS_PER_RADIUS * scale + math.sqrt(2))


def stretches(contract: Contract, vertex_counts: Indices) -> Floats:
    """The factor on σ for features with so many distinct vertices: √k, with k rounded up to `COUNT_BITS` bits."""
    if contract.geometry.protect == "vertex":
        return np.ones(len(vertex_counts))
    spare_bits = np.maximum(np.frexp(vertex_counts)[1] - COUNT_BITS, 0)
    return np.asarray(np.sqrt(-(-vertex_counts >> spare_bits) << spare_bits))


def vertex_sigma_m(contract: Contract, charge: Charge, frame: Frame, vertex_count: int = 1) -> float:
    """The noise along each axis, for a feature with so many distinct vertices."""
    stretch = float(stretches(contract, np.array([vertex_count]))[0])
    return measurement(contract, frame).scale(charge) * step_m(contract) * stretch


def _greatest_scale(frame: Frame, beyond_m: float) -> float:
    """The most that the working projection stretches a ground distance, within `beyond_m` of the frame."""
    west, south, east, north = frame.bounds_m
    x_m, y_m, angle = np.meshgrid(
        np.linspace(west - beyond_m, east + beyond_m, 9),
        np.linspace(south - beyond_m, north + beyond_m, 9),
        np.linspace(0, np.pi, 16, endpoint=False),
    )
    stride_m = 100
    ends = frame.to_lonlat(x_m + stride_m * np.cos(angle), y_m + stride_m * np.sin(angle))
    ground_m = Geod(ellps="WGS84").inv(*frame.to_lonlat(x_m, y_m), *ends)[2]
    return round(SCALE_MARGIN * max(stride_m / float(np.nanmin(ground_m)), frame.scales[1]), 6)
