"""Decimal commas under a header of semicolons, where the contract names no decimal mark.

There a lone comma, like a lone point, is read as the decimal mark. That would misread a thousands separator,
so the file is refused if a value could hold one: 1,234 among decimal points, or 1.234 among decimal commas.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.confidential.tally import NEEDS_DECIMAL, SETTLED_BY
from privgeo_tasks.errors import InputError

Batch = dict[str, pa.Array]


def with_decimal_points(batches: Iterator[Batch], numeric: Mapping[str, str]) -> Iterator[Batch]:
    """`numeric` maps the keys of columns that hold numbers to their names in the contract."""
    certain: Counter[str] = Counter()
    doubtful: defaultdict[str, dict[str, str]] = defaultdict(dict)  # an example, by mark and column
    for batch in batches:
        for key, name in numeric.items():
            for mark in ".,":
                marked = batch[key].filter(pc.match_substring(batch[key], mark))
                grouped = marked.filter(pc.match_substring_regex(marked, rf"^[^\d.,]*[1-9]\d?\d?[{mark}]\d{{3}}(\D|$)"))
                certain[mark] += len(marked) - len(grouped)
                if len(grouped):
                    doubtful[mark].setdefault(name, grouped[0].as_py())
            batch[key] = pc.replace_substring(batch[key], ",", ".")
        yield batch
    for name, example in doubtful["." if certain[","] > certain["."] else ","].items():
        raise InputError(
            f"The column {name!r} has numbers that can be read in more than one way. {SETTLED_BY[NEEDS_DECIMAL]}",
            f"One is {example[:50]!r}.",
        )
