"""Whole runs on a coverage of parcels, with a σ of 5% of their width."""

import numpy as np

from benchmarks import harness
from tests.support import layers

WIDTH_M = 30
COLUMNS = {"columns": {"value": {"type": "integer", "bounds": [0, 1000]}}}

COPY = """
import sys, geopandas
layer = geopandas.read_parquet(sys.argv[1])
layer = layer.to_crs("EPSG:32632")
layer.geometry = layer.make_valid()
layer.to_parquet(sys.argv[2])
"""


def write_parcels(folder, count):
    values = {"value": np.random.default_rng(0).integers(1000, size=count)}
    layer = layers.Layer(layers.parcels(count, WIDTH_M))
    return layer.write(folder, COLUMNS, columns=values, sigma_m=0.05 * WIDTH_M, topology="coverage")


def run(scratch):
    small, large, huge = (write_parcels(scratch / str(count), count) for count in (20_000, 100_000, 1_000_000))
    harness.show("100,000 polygons", harness.release(large), "20,000", harness.release(small), at_most=6, at_most_gb=2)
    copy = harness.python(COPY, huge.with_name("layer.parquet"), scratch / "copy.parquet")
    harness.show("1,000,000 polygons", harness.release(huge), "GeoPandas", copy, at_most=4, at_most_gb=6)
