"""Public layers over the generated town, and records that lie on them."""

import geopandas
import numpy as np
import pyarrow as pa
import shapely

from tests.support import town

CRS = "EPSG:32632"
WEST_M, SOUTH_M, BLOCK_M, BLOCKS = 595_000, 6_642_000, 150, 12


def junctions_m():
    """The grid's nodes, by column and row."""
    return np.stack(np.indices((BLOCKS + 1, BLOCKS + 1)), axis=-1) * BLOCK_M + [WEST_M, SOUTH_M]


def streets_m():
    """A grid of long streets, which share a vertex wherever they cross."""
    return shapely.linestrings(np.concatenate([junctions_m(), junctions_m().transpose(1, 0, 2)]))


def addresses_m():
    return shapely.points(junctions_m().reshape(-1, 2) + 30)


def buildings_m():
    """Each has a courtyard."""
    return shapely.difference(shapely.buffer(addresses_m(), 20, quad_segs=1), shapely.buffer(addresses_m(), 6))


def on_streets_m(rows, at_junctions=0.0):
    rng = np.random.default_rng(3)
    xy_m = junctions_m()[tuple(rng.binomial(BLOCKS - 1, 0.4, (2, rows)))].astype(float)
    xy_m[np.arange(rows), rng.integers(2, size=rows)] += rng.uniform(15, 135, rows) * (rng.random(rows) >= at_junctions)
    return xy_m


def records(xy_m):
    """The town's records, moved to these places."""
    points = geopandas.GeoSeries.from_xy(*xy_m.T, crs=CRS).to_crs(4326)
    table = town.records(len(xy_m))
    return table.set_column(0, "lon", pa.array(points.x)).set_column(1, "lat", pa.array(points.y))


def write_layer(path, shapes_m, crs=CRS, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    geopandas.GeoDataFrame(fields, geometry=list(shapes_m), crs=CRS).to_crs(crs).to_parquet(path)


def released_m(job):
    """The release, in the layers' CRS."""
    return geopandas.read_parquet(job.release / "data.parquet").to_crs(CRS)
