"""Decimal commas under a header of semicolons, where the contract names no decimal mark.

There a lone comma, like a lone point, is read as the decimal mark. That would misread a thousands separator,
so the file is refused if a value could hold one: 1,234 among decimal points, or 1.234 among decimal commas.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.errors import InputError
from privgeo_tasks.readers.problems import NEEDS_DECIMAL, SETTLED_BY

Batch = dict[str, pa.Array]

SAMPLE_ROWS = 2000
GROUPED = r"^[^\d.,]*[1-9]\d?\d?[{}]\d\d\d(\D|$)"


def with_decimal_points(batches: Iterator[Batch], numeric: Mapping[str, str]) -> Iterator[Batch]:
    """Turn decimal commas into points. `numeric` maps the keys of columns of numbers to the contract's names."""
    for batch in batches:
        columns = [batch[key] for key in numeric]
        rarer = "." if _certain_uses(columns, ",") > _certain_uses(columns, ".") else ","
        for key, name in numeric.items():
            nulls, offsets, characters = batch[key].buffers()
            text = characters.to_pybytes() if characters else b""
            if rarer.encode() in text and len(doubtful := batch[key].filter(_is_grouped(batch[key], rarer))):
                raise InputError(
                    f"The column {name!r} {SETTLED_BY[NEEDS_DECIMAL]}",
                    f"It holds {doubtful[0].as_py()[:50]!r}.",
                )
            buffers = [nulls, offsets, pa.py_buffer(text.replace(b",", b"."))]
            batch[key] = pa.Array.from_buffers(pa.string(), len(batch[key]), buffers, offset=batch[key].offset)
        yield batch


def _certain_uses(columns: Iterable[pa.Array], mark: str) -> int:
    """Count the sampled values in which the mark must be a decimal one.

    This decides only whether the file is refused, never how a value is read.
    """
    samples = (column.take(np.arange(0, len(column), 1 + len(column) // SAMPLE_ROWS)) for column in columns)
    return sum(pc.match_substring(text, mark).true_count - _is_grouped(text, mark).true_count for text in samples)


def _is_grouped(text: pa.Array, mark: str) -> pa.Array:
    return pc.match_substring_regex(text, GROUPED.format(mark))
