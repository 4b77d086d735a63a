"""Checks every row of a written release against its rules and steps. The gate and `verify` both use it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from privgeo_tasks.columns import type_of
from privgeo_tasks.common import parallel
from privgeo_tasks.contract import Column
from privgeo_tasks.release import geoparquet
from privgeo_tasks.rules.rulebook import Rulebook


def has_rules(rules: Sequence[str], columns: Mapping[str, Column]) -> bool:
    """Whether there is any rule or step to check."""
    return bool(rules) or any(column.step for column in columns.values())


def rules_fault(path: Path, rules: Sequence[str], columns: Mapping[str, Column]) -> str | None:
    """The first rule or step that some row of the file breaks, in words, or None."""
    if not has_rules(rules, columns):
        return None
    broken: Counter[str] = Counter()
    count = partial(_count_broken, path, Rulebook.parse(rules, columns))
    for counts in parallel.each(count, range(pq.read_metadata(path).num_row_groups)):
        broken.update(counts)
    return next((f"{what} is broken in {rows:,} of the rows." for what, rows in broken.items() if rows), None)


def _count_broken(path: Path, book: Rulebook, group: int) -> dict[str, int]:
    stepped = [name for name, column in book.columns.items() if column.step]
    arrays = geoparquet.read_row_group(path, group, list(dict.fromkeys([*book.names, *stepped])))
    values = {name: type_of(book.columns[name]).from_arrow(array) for name, array in arrays.items()}
    counts = {f"“{text}”": rows for text, rows in book.count_broken(values).items()}
    for name in stepped:
        moves = type_of(book.columns[name]).conform(values[name]) - values[name]
        counts[f"the step of {name}"] = int(np.count_nonzero(np.abs(moves) > 0))
    return counts
