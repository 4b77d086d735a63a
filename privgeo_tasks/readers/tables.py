"""Typed tables that Arrow or pandas reads in one call: Feather, ORC, Stata and SAS. Each is held in memory."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import cells
from privgeo_tasks.readers.layer import SourceLayer, refuse_if_too_large


def open_layer(path: Path, source: Source) -> SourceLayer:
    refuse_if_too_large(path)
    table = _read(path, source)

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        yield from table.select(columns).to_batches(PARTITION_ROWS)

    return SourceLayer(path.name, table.column_names, batches, has_types=True)


def _read(path: Path, source: Source) -> pa.Table:
    import pandas as pd
    from pyarrow import dataset

    match path.suffix.lower():
        case ".dta":
            frame = pd.read_stata(path)
        case ".sas7bdat":
            frame = pd.read_sas(path, format="sas7bdat", encoding=source.encoding or "infer")
        case suffix:
            return dataset.dataset(path, format="orc" if suffix == ".orc" else "ipc").to_table()
    # Stata labels only some of a column's numbers, so that text and numbers mix.
    labelled = {
        name: frame[name].astype(object).where(frame[name].notna(), None) for name in frame.select_dtypes("category")
    }
    return pa.table(
        {
            name: cells.to_array(labelled[name].tolist(), source, name) if name in labelled else pa.array(frame[name])
            for name in frame
        }
    )
