"""Generated point layers: towns of very different sizes, with attributes that follow place and each other."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks.geo import wkb

EXTENT = [8.0, 48.0, 12.0, 51.0]
TOWNS, CHUNK_ROWS = 400, 1_000_000
KINDS = [f"kind {number}" for number in range(12)]
GEO = {
    "version": "1.1.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": []}},
}
COLUMN_TYPES = [
    {"type": "integer", "bounds": [0, 1_000_000]},
    {"type": "category", "values": KINDS},
    {"type": "number", "bounds": [-10, 10]},
    {"type": "integer", "bounds": [0, 20]},
    {"type": "category", "values": KINDS[:4]},
    {"type": "boolean"},
]


def points(folder, rows, columns=6):
    """Write a GeoParquet file and its contract. Returns the contract's path."""
    name = f"points-{rows}-{columns}"
    chunks = (_chunk(start, min(CHUNK_ROWS, rows - start), columns) for start in range(0, rows, CHUNK_ROWS))
    first = next(chunks)
    with pq.ParquetWriter(folder / f"{name}.parquet", first.schema) as writer:
        writer.write_table(first)
        for chunk in chunks:
            writer.write_table(chunk)
    spend = {"epsilon": 1, "delta": 1e-9}
    contract = {
        "dataset": name,
        "source": {"path": f"{name}.parquet"},
        "extent": EXTENT,
        "privacy": {**spend, "unit": "record", "budget": spend},
        "columns": {f"c{index}": COLUMN_TYPES[index % len(COLUMN_TYPES)] for index in range(columns)},
    }
    (folder / f"{name}.yaml").write_text(json.dumps(contract))
    return folder / f"{name}.yaml"


def _chunk(seed, rows, columns):
    world, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    centres, sizes = world.uniform(EXTENT[:2], EXTENT[2:], (TOWNS, 2)), 1 / np.arange(1, TOWNS + 1)
    town = rng.choice(TOWNS, rows, p=sizes / sizes.sum())
    lon, lat = (centres[town] + rng.standard_t(4, (rows, 2)) * 0.05 * sizes[town, None] ** 0.4).T
    table, hidden = {}, rng.normal(size=rows)
    for index in range(columns):
        hidden = 0.6 * hidden + 0.5 * world.normal(size=TOWNS)[town] + 0.6 * rng.normal(size=rows)
        table[f"c{index}"] = _values(index % len(COLUMN_TYPES), hidden)
    return pa.table(table | {"geometry": wkb.from_points(lon, lat)}, metadata={"geo": json.dumps(GEO)})


def _values(kind, hidden):
    match kind:
        case 0:
            return np.exp(11 + 0.7 * hidden).astype(np.int64)
        case 1 | 4:
            names = COLUMN_TYPES[kind]["values"]
            return pa.array(names).take(((hidden + 2) * len(names) / 4).clip(0, len(names) - 1).astype(int))
        case 2:
            return hidden
        case 3:
            return (5 + 3 * hidden).clip(0, 20).astype(np.int64)
    return hidden > 0.5
