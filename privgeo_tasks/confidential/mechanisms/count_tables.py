"""Noisy counts of every combination of some areas and columns.

Neighbours: one privacy unit of up to m records is added or removed. The cells come from the contract and its public
layers, and a record lies in at most one cell of each table, so a table's sensitivity is m in both L1 and L2. Each table
is one discrete Laplace (Ghosh et al. 2009) or discrete Gaussian (Canonne, Kamath and Steinke 2020) mechanism, with
noise in every cell, empty or not.
"""

from collections.abc import Sequence
from functools import partial

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts
from privgeo_tasks.confidential.curator import Curator, Question
from privgeo_tasks.measurements.count_tables import CountTable, NoisyCounts


def measure_tables(curator: Curator, tables: Sequence[CountTable]) -> list[NoisyCounts]:
    """Count all the tables in one pass over the records, and add noise to each."""
    if not tables:
        return []
    columns = {key: column for table in tables for key, column in table.columns.items()}
    exact_counts = curator.total(partial(_count, tables), columns)
    questions = [Question(table.measurement, exact) for table, exact in zip(tables, exact_counts, strict=True)]
    return list(map(NoisyCounts, tables, curator.answer(questions)))


def _count(tables: Sequence[CountTable], records: Records) -> list[Counts]:
    return [table.count(records) for table in tables]
