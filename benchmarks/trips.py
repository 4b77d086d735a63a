"""Trips through the command, beside their origins alone as plain points."""

import json

import numpy as np
import pyarrow.parquet as pq

from benchmarks import harness, inputs
from privgeo_tasks.geo import wkb

ROWS = 1_000_000
TYPICAL_TRIP_DEGREES = 0.03


def with_destinations(points):
    """Write a copy of the generated points in which each row is a trip. Returns its contract's path."""
    table, contract = pq.read_table(points.with_suffix(".parquet")), json.loads(points.read_text())
    rng, origins = np.random.default_rng(2), wkb.to_points(table["geometry"].combine_chunks())[:2]
    to_lon, to_lat = origins + rng.standard_t(4, (2, len(table))) * TYPICAL_TRIP_DEGREES
    path = points.with_name("trips.yaml")
    pq.write_table(
        table.append_column("to_lon", [to_lon]).append_column("to_lat", [to_lat]), path.with_suffix(".parquet")
    )
    contract["source"]["path"] = "trips.parquet"
    contract["columns"]["to"] = {"type": "point", "x": "to_lon", "y": "to_lat"}
    path.write_text(json.dumps(contract))
    return path


def run(scratch):
    points = inputs.points(scratch, ROWS)
    ours, plain = harness.release(with_destinations(points)), harness.release(points)
    harness.show(f"{ROWS:,} trips", ours, "plain points", plain, 2)
