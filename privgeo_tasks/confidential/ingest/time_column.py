"""Reading a released time column as its windows read it, so that a record's value lies in its window."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.temporal import Temporal
from privgeo_tasks.confidential.row_hashes import HASHED_AS
from privgeo_tasks.confidential.snapshot import stored_name
from privgeo_tasks.contract import Contract


def reread(
    contract: Contract, times: pa.Array | None, kept: NDArray[np.bool_], typed: dict[str, Any]
) -> dict[str, Any]:
    """Return the typed columns, with the time column read in `time.timezone` if its own zone is another.

    Fingerprints are a stored format, and are made of each column as read in its own zone. So that reading stays too.
    """
    name = contract.released_time
    if name is None or times is None or (contract.columns[name].timezone or "UTC") == contract.timezone:
        return typed
    column, key = contract.columns[name], stored_name(name)
    kind = type_of(column)
    assert isinstance(kind, Temporal)
    numbers = kind.read_in_zones(
        times.filter(kept), contract.source, contract.timezone, contract.released_timezone(name)
    )
    return typed | {key: np.clip(numbers, *column.bounds) if column.bounds else numbers, HASHED_AS + key: typed[key]}
