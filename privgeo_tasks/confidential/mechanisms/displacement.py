"""The geometry of `displace` and `public`. `measurements.lattice` states the neighbours and the sensitivity."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.common.ragged import inverse, run_of_each, take_runs
from privgeo_tasks.confidential.curator import Curator, Question
from privgeo_tasks.confidential.row_hashes import hash_rows
from privgeo_tasks.confidential.stored_features import STORED, from_columns
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.geo.noding import noded
from privgeo_tasks.geo.ordering import in_standard_order
from privgeo_tasks.geo.structure import LINES, POINTS, Structure
from privgeo_tasks.measurements import lattice
from privgeo_tasks.measurements.shapes import NoisyShapes
from privgeo_tasks.methods import method_of


def release_shapes(curator: Curator, frame: Frame) -> NoisyShapes:
    """Release the shapes. Every id and order follows from the released positions and the shared-vertex structure."""
    shapes, source_rows = _release(curator, frame)
    if curator.contract.columns:
        curator.keep_places(_places_of_records(shapes, source_rows))
    return shapes


def placed_as_released(curator: Curator, frame: Frame) -> Curator:
    """Return a curator for whom each record has the position and size of its released feature.

    Which feature came from which record is a secret, kept only in the snapshot. If the snapshot has been made anew
    since `perturb`, the paid-for noise is drawn again.
    """
    return curator.with_places(lambda: _places_of_records(*_release(curator.for_stage("perturb"), frame)))


def _places_of_records(shapes: NoisyShapes, source_rows: Indices) -> dict[str, Floats]:
    released_rows = inverse(source_rows)
    return {name: values[released_rows] for name, values in shapes.places.items()}


def _release(curator: Curator, frame: Frame) -> tuple[NoisyShapes, Indices]:
    """The released shapes, and the snapshot's row for each."""
    structure, xy = _true_shapes(curator)
    xy_m = np.column_stack(frame.to_metres(*xy.T))
    is_public = not method_of(curator.contract).moves_vertices
    if is_public:
        sigma_m = np.zeros(len(xy))
        tie_order = np.argsort(xy.view(np.complex128).ravel(), kind="stable")
        xy_m = np.nan_to_num(xy_m, posinf=frame.bounds_m[2], neginf=frame.bounds_m[0])
    else:
        structure, xy_m, sigma_m = _displace(curator, frame, structure, xy_m)
        # Vertices that land together must not keep the order of their true positions.
        tie_order = np.random.default_rng(curator.seed("vertex order")).permutation(len(xy))
    order = tie_order[np.argsort(HilbertCurve.over(frame.bounds_m).keys(*xy_m.T)[tie_order], kind="stable")]
    structure = replace(structure, vertex_ids=inverse(order)[structure.vertex_ids])
    structure, source_rows = in_standard_order(structure, keep_direction=is_public)
    public_xy = xy[order] if is_public else None
    return NoisyShapes(structure, xy_m.take(order, axis=0), sigma_m[order], public_xy), source_rows


def _true_shapes(curator: Curator) -> tuple[Structure, Floats]:
    """Read the exact shapes, with vertices numbered regardless of the rows' order, since noise goes by that number."""
    table = curator.whole_table()
    structure, xy = from_columns(table)
    # Points never share a draw, so that two at one address part. Nor do the ends of an independent round trip.
    if structure.dimension == POINTS or (structure.dimension == LINES and method_of(curator.contract).has_own_draws):
        order, _ = take_runs(structure.vertex_offsets, _keyed_order(curator, table))
        return replace(structure, vertex_ids=inverse(order)), xy.take(order, axis=0)
    distinct, vertex_ids = np.unique(xy.view(np.complex128).ravel(), return_inverse=True)
    if method_of(curator.contract).has_own_draws:
        owners = inverse(_keyed_order(curator, table))[run_of_each(structure.vertex_offsets)]
        owned, vertex_ids = np.unique(vertex_ids * structure.feature_count + owners, return_inverse=True)
        distinct = distinct[owned // structure.feature_count]
    return replace(structure, vertex_ids=vertex_ids), distinct.view(np.float64).reshape(-1, 2)


def _keyed_order(curator: Curator, table: pa.Table) -> Indices:
    """The rows in a secret order that depends on what they hold, and not on how the source listed them."""
    # With no noise this order shows wherever points coincide, so attributes must have no say in it.
    told_apart_by = table if method_of(curator.contract).moves_vertices else table.select(STORED)
    return np.argsort(hash_rows(curator.seed("point order").to_bytes(32), told_apart_by)[:, 0])


def _displace(curator: Curator, frame: Frame, as_read: Structure, xy_m: Floats) -> tuple[Structure, Floats, Floats]:
    """Round each vertex to the lattice and add discrete Gaussian noise. Returns the structure, positions and σ."""
    contract, step_m = curator.contract, lattice.step_m(curator.contract)
    structure = noded(as_read, xy_m) if contract.geometry.topology in ("coverage", "network") else as_read
    is_noded = len(structure.vertex_ids) > len(as_read.vertex_ids)
    steps = np.rint(np.clip(xy_m, frame.bounds_m[:2], frame.bounds_m[2:]) / step_m).astype(np.int64)
    most_vertices = np.ones(len(xy_m), dtype=np.int64)
    if not structure.is_points:
        vertex, owner = structure.owners()
        np.maximum.at(most_vertices, vertex, np.bincount(owner)[owner])
    stretches = lattice.stretches(contract, most_vertices)

    measurement = lattice.measurement(contract, frame)
    # The records fix the stretches of a layer as it was read. Others are another question, and must get other noise.
    (noise,) = curator.noise([Question(measurement, steps, stretches.tobytes() if is_noded else b"")])
    draws = np.empty(steps.size, dtype=np.int64)
    by_stretch = np.argsort(stretches, kind="stable")
    for vertices in np.split(by_stretch, np.flatnonzero(np.diff(stretches[by_stretch])) + 1):
        addresses = np.column_stack([2 * vertices, 2 * vertices + 1]).ravel()
        draws[addresses] = noise.at(addresses, float(stretches[vertices[0]]))
    return structure, (steps + draws.reshape(-1, 2)) * step_m, curator.scale(measurement) * step_m * stretches
