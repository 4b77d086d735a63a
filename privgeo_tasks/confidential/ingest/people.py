"""The cap on each person's records, on which every count's sensitivity rests."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.common import partitions
from privgeo_tasks.confidential.row_hashes import hash_rows

PERSON = "person"


def cap_records(paths: Sequence[Path], max_records: int, key: bytes) -> list[NDArray[np.bool_]]:
    """Rewrite the partitions without ids and without rows over the cap. Returns which rows of each were kept.

    A person keeps the rows whose keyed hashes are lowest. That depends on no one else's rows and on no order.
    """
    people, ranks = [], []
    for table in map(partitions.read_table, paths):
        people.append(hash_rows(key, table.select([PERSON])))
        ranks.append(hash_rows(key, table)[:, 0].copy())
    person = np.concatenate(people)
    order = np.lexsort((np.concatenate(ranks), *person.T))
    person = person[order]
    is_kept = np.ones(len(order), bool)
    is_kept[order[max_records:]] = (person[max_records:] != person[:-max_records]).any(axis=1)
    kept_by_part = np.split(is_kept, np.cumsum([len(part) for part in ranks])[:-1])
    for path, kept in zip(paths, kept_by_part, strict=True):
        table = partitions.read_table(path).drop_columns(PERSON).filter(kept)
        partitions.write(path, dict(zip(table.column_names, table.columns, strict=True)))
    return kept_by_part


def count_over_cap(ids: Sequence[pa.Array], max_records: int) -> int:
    """How many of the rows with these ids are over their person's cap."""
    counts = pa.chunked_array(ids, pa.string()).drop_null().value_counts().field("counts").to_numpy()
    return int(np.maximum(counts - max_records, 0).sum())
