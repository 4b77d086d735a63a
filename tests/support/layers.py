"""Generated lines and polygons, in metres around an origin, and the way to release them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from pyproj import CRS, Transformer

from privgeo_tasks.contract import parse_contract
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import take_apart
from privgeo_tasks.measurements.lattice import vertex_sigma_m
from privgeo_tasks.measurements.shapes import NoisyShapes
from privgeo_tasks.privacy.plan import make_plan
from tests.support import town

OSLO = (10.75, 59.92)


def parcels(count=300, width_m=30, seed=0):
    """An exact coverage of a square: Voronoi cells."""
    half_m = np.sqrt(count) * width_m / 2
    seeds = np.random.default_rng(seed).uniform(-half_m, half_m, (count, 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds)))
    square = shapely.box(-half_m, -half_m, half_m, half_m)
    crossing = ~shapely.contains(square, cells)
    cells[crossing] = shapely.intersection(cells[crossing], square)
    return shapely.transform(cells, lambda xy: xy.round(4))


def blocks(side=10, width_m=30, gap_m=0):
    """Squares on a grid, which share their corners if there is no gap."""
    x, y = (np.indices((side, side)).reshape(2, -1) - side / 2) * width_m
    return shapely.box(x, y, x + width_m - gap_m, y + width_m - gap_m)


def blocks_in_a_road(side=10):
    """Squares on a grid and, last, one polygon that surrounds each of them."""
    squares, half_m = blocks(side, 30, 10), 15 * side + 30
    edge = shapely.box(-half_m, -half_m, half_m, half_m).exterior
    return np.append(squares, shapely.Polygon(edge, shapely.get_exterior_ring(squares)))


def buffers(count, radius_m=500):
    """A pile of circles, nearly all of which overlap each other."""
    return shapely.buffer(shapely.points(np.random.default_rng(0).uniform(-radius_m, radius_m, (count, 2))), radius_m)


def streets(count=200, width_m=80, seed=0):
    """The edges of a coverage, a third of them removed, so that the network has several components."""
    lines = shapely.get_parts(shapely.line_merge(shapely.union_all(shapely.boundary(parcels(count, width_m, seed)))))
    return lines[np.random.default_rng(seed).random(len(lines)) > 1 / 3]


def shapes_of(geometries, sigma_m=0):
    """The geometries with their equal vertices shared. They claim noise of `sigma_m`, and have none."""
    structure, xy = take_apart(geometries, shapely.get_dimensions(geometries[0]))
    xy_m, vertex_ids = np.unique(xy, axis=0, return_inverse=True)
    return NoisyShapes(structure.renumbered(vertex_ids), xy_m, np.full(len(xy_m), float(sigma_m)))


def neighbours(geometries):
    one, other = shapely.STRtree(geometries).query(geometries, predicate="intersects")
    return {pair for pair in zip(one.tolist(), other.tolist(), strict=True) if pair[0] < pair[1]}


def holes(polygons):
    land = shapely.get_parts(shapely.union_all(polygons))
    return [shapely.Polygon(ring) for part in land for ring in part.interiors]


def matching(truth, released):
    """The released geometries in the order of the true ones, where the noise is too small to confuse them."""
    from scipy.optimize import linear_sum_assignment

    return released[linear_sum_assignment(shapely.hausdorff_distance(truth[:, None], released))[1]]


@dataclass
class Layer:
    """Geometries in metres east and north of `origin`, stored in `crs`."""

    geometries: np.ndarray
    origin: tuple = OSLO
    crs: str = "EPSG:4326"
    reach_m: float | None = None  # from the origin to the extent's edges

    def transformer(self, crs):
        local = f"+proj=aeqd +lon_0={self.origin[0]} +lat_0={self.origin[1]} +datum=WGS84"
        return Transformer.from_crs(local, crs, always_xy=True)

    def stored(self):
        project = self.transformer(self.crs).transform

        def moved(xyz):
            return np.column_stack([*project(xyz[:, 0], xyz[:, 1]), xyz[:, 2:]])

        return shapely.transform(self.geometries, moved, include_z=None)

    def in_metres(self, geometries):
        project = self.transformer(self.crs).transform
        return shapely.transform(geometries, lambda x, y: project(x, y, direction="INVERSE"), interleaved=False)

    @property
    def extent(self):
        reach_m = self.reach_m or 1.2 * np.abs(shapely.total_bounds(self.geometries)).max() + 10
        (west, east), _ = self.transformer("EPSG:4326").transform([-reach_m, reach_m], [0, 0])
        _, (south, north) = self.transformer("EPSG:4326").transform([0, 0], [-reach_m, reach_m])
        return [west, south, east, north]

    def declared(self, changes=None, *, sigma_m=None, topology="independent"):
        """`public` with no `sigma_m`; else `displace`, with the radius that gives each vertex that noise."""
        geometry = {"method": "displace", "radius_m": 1, "protect": "vertex"} if sigma_m else {"method": "public"}
        basics = {"source": {"path": "layer.parquet"}, "extent": self.extent, "columns": {}}
        declared = town.declared(basics | {"geometry": geometry | {"topology": topology}} | (changes or {}))
        if sigma_m:
            contract = parse_contract(declared | {"extent": self.extent, "boundary": None}, Path.cwd())
            charge = next(charge for charge in make_plan(contract) if charge.name == "displacement")
            per_metre = vertex_sigma_m(contract, charge, Frame.build(contract, CRS(self.crs)))
            declared["geometry"]["radius_m"] = sigma_m / per_metre
        return declared

    def write(self, folder, changes=None, *, columns=None, **method):
        """Write the layer and its contract. Returns the contract's path."""
        folder.mkdir(parents=True, exist_ok=True)
        column = {"encoding": "WKB", "geometry_types": [], "crs": CRS(self.crs).to_json_dict()}
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
        table = pa.table({"geometry": pa.array(shapely.to_wkb(self.stored()), pa.binary()), **(columns or {})})
        pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), folder / "layer.parquet")
        (folder / "layer.yaml").write_text(json.dumps(self.declared(changes, **method)))
        return folder / "layer.yaml"

    def release(self, folder, changes=None, **options):
        """Run the pipeline from a new home."""
        job = town.release(self.write(folder, changes, **options), town.new_home(folder / "its home"))
        return Released(self, job)


class Released:
    def __init__(self, layer, job):
        self.job, self.table = job, pq.read_table(job.release / "data.parquet")
        self.written = shapely.from_wkb(self.table["geometry"].to_numpy())
        self.in_metres = layer.in_metres(self.written)
        self.facts = json.loads((job.release / "certificate.json").read_text())["geometry"]
