"""Formats in which each feature names its own properties."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa

from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import cells, headers, shapes
from privgeo_tasks.readers.layer import BATCH_ROWS, SourceLayer, refuse_unless_stray

GEOMETRY = "(geometry)"

Feature = tuple[tuple[str, ...], tuple[Any, ...], bytes | None]  # names, values and WKB


def layer_of(features: Sequence[Feature], name: str, crs: Any, source: Source) -> SourceLayer:
    """Make a layer of features that are held in memory."""
    malformed = sum(feature[2] is shapes.MALFORMED for feature in features)
    refuse_unless_stray(0 if source.x else malformed, len(features), name, "have a geometry that breaks its format.")

    @cache
    def position(names: tuple[str, ...], column: str) -> int | None:
        """Find a column among one feature's own names, so that no other feature's spelling matters."""
        matches = headers.matching(names, column)
        return names.index(matches[0]) if len(matches) == 1 else None

    def array(chunk: Sequence[Feature], column: str) -> pa.Array:
        if column == GEOMETRY:
            return pa.array([None if wkb is shapes.MALFORMED else wkb for _, _, wkb in chunk], pa.binary())
        found: list[Any] = []
        for names, alike in groupby(chunk, itemgetter(0)):
            at = position(names, column)
            found += [None if at is None else values[at] for _, values, _ in alike]
        return cells.to_array(found, source, column)

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        for start in range(0, len(features), BATCH_ROWS):
            yield pa.record_batch({column: array(features[start : start + BATCH_ROWS], column) for column in columns})

    columns = dict.fromkeys(column for names in dict.fromkeys(feature[0] for feature in features) for column in names)
    return SourceLayer(name, list(columns), batches, GEOMETRY, crs, has_header=False)
