"""Neighbour relations: which two inputs a guarantee cannot tell apart, and how far that can move a table of counts."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Neighbours:
    """How a table in which each record counts at most once can differ between two neighbouring inputs."""

    records_moved: int  # added or removed in all, which is also the table's L1 sensitivity
    l2_sensitivity: float


def add_or_remove(max_records: int) -> Neighbours:
    """One privacy unit comes or goes, at worst with all its records in one cell."""
    return Neighbours(max_records, max_records)


def replace_one() -> Neighbours:
    """One record changes, so it leaves one cell and enters another."""
    return Neighbours(2, math.sqrt(2))
