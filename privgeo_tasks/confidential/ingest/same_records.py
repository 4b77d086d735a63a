"""Whether two sources hold the same records, although one was saved again, reprojected, rounded or cut down."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyproj import Transformer

from privgeo_tasks.columns.reading import read_column, read_coordinates
from privgeo_tasks.common.arrays import Integers
from privgeo_tasks.confidential.ingest.opening import open_source
from privgeo_tasks.confidential.row_hashes import hash_rows
from privgeo_tasks.confidential.snapshot import stored_name
from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.model import Geometry
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.projection import LONLAT
from privgeo_tasks.readers import values
from privgeo_tasks.readers.source import AREA, WKB, X, Y
from privgeo_tasks.workspace.job import Job

CELL_DEGREES = np.pi / 10_000  # about 35 m, with no edge on a round coordinate
FEWEST_TELLING_ROWS = 20


def hold_same_records(source: Job, other: Job) -> bool:
    """Whether the other job's records are mostly those of the source or of one of its files, or the reverse."""
    by_file, others = _row_keys(source), np.concatenate(_row_keys(other))
    return any(
        np.array_equal(np.sort(own), np.sort(others)) or _are_among(own, others) or _are_among(others, own)
        for own in [np.concatenate(by_file), *(by_file if len(by_file) > 1 else ())]
        if len(own) and len(others)
    )


def _are_among(rows: Integers, pool: Integers) -> bool:
    """Whether far more of the rows are in the pool than would be by chance, as rows with a few coarse values are.

    A fresh row is absent from the pool about as often as the pool's own rows are unique (Good 1953). Where that is
    seldom, the estimate is rough, so nearly every row must then be in the pool.
    """
    distinct, counts = np.unique(pool, return_counts=True)
    expected_absent, absent = np.sum(counts == 1) / len(pool), np.mean(~np.isin(rows, distinct))
    return bool(expected_absent * len(rows) >= FEWEST_TELLING_ROWS and absent < expected_absent**2 / 2)


def _row_keys(job: Job) -> list[Integers]:
    """For each file, a hash of what is confidential in each row: its rough place and its released columns."""
    contract = job.contract
    source = open_source(replace(job, contract=contract.model_copy(update={"geometry": Geometry()})))
    to_lonlat = Transformer.from_crs(source.crs, LONLAT, always_xy=True)
    wanted = {stored_name(name): name for name in contract.columns}

    def keys(batch: Mapping[str, pa.Array]) -> Integers:
        fields = [] if contract.geometry.method == "public" else _rough_place(batch, contract, to_lonlat)
        for name, column in contract.columns.items():
            read, _ = read_column(batch[stored_name(name)], column, contract.source)
            fields.append(pa.array(read.astype(np.float32).astype(float)) if isinstance(read, np.ndarray) else read)
        return hash_rows(bytes(32), pa.table(fields, list(map(str, range(len(fields))))))[:, 0].astype(np.int64)

    files = (replace(source, layers=[layer]) for layer in source.layers)
    return [np.concatenate([np.empty(0, np.int64), *map(keys, file.batches(wanted))]) for file in files]


def _rough_place(batch: Mapping[str, pa.Array], contract: Contract, to_lonlat: Transformer) -> list[pa.Array]:
    if AREA in batch:
        return [values.texts(batch[AREA])]
    x, y = wkb.centroids(batch[WKB]) if WKB in batch else read_coordinates(batch[X], batch[Y], contract.source)[:2]
    return [pa.array(np.floor(degrees / CELL_DEGREES)) for degrees in to_lonlat.transform(x, y)]
