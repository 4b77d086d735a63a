"""Noisy sums over tables of counts, for the attribute model.

Neighbours: one privacy unit of up to m records is added or removed; or, where geometry is released feature by
feature, one record's attributes change. Axes, weights and expected counts are functions of earlier noisy answers.
Each round is one discrete Gaussian mechanism on a vector of integers (Canonne, Kamath and Steinke 2020, Theorem 14).
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts, Floats
from privgeo_tasks.confidential.curator import Curator, Question
from privgeo_tasks.contract import Column
from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.measurements.tables import Choice, Comparison, Contrast, NoisyTable, Query, Table, cross
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.measurement import Measurement

CHARGE = "attributes"
PORTION_STEPS = 1 << 22
ROUND_REACH = 1 << 30  # so large that whole multipliers give each query its portion; 10^9 records still fit 64 bits


class TableOracle:
    """The `Oracle` that reads the records. It keeps each exact table, so that later rounds need no further pass."""

    def __init__(self, curator: Curator, columns: Mapping[str, Column]) -> None:
        self._curator, self._columns = curator, columns
        self._exact_counts: dict[Table, Counts] = {}
        self._records_moved = method_of(curator.contract).neighbours.records_moved
        self.sigma = curator.scale(Measurement("whole charge", CHARGE, 1, self._records_moved))
        self.portion_left = 1.0

    def choose(self, name: str, proposed: Choice) -> Choice:
        return self._curator.choose(name, proposed)

    def measure(self, name: str, queries: Sequence[Query]) -> list[NoisyTable]:
        """Answer the queries in one round.

        A record lies in one cell of each table, so it moves a query's sums by the outer product of one row of each
        contrast, whose length is at most the product of their reaches. Queries add in squares.
        """
        queries = self.choose(name, list(queries))
        if not queries:
            return []
        self._count(query.table for query in queries)
        reaches = np.array([math.prod(contrast.reach for contrast in query.contrasts) for query in queries])
        portions = np.array([_in_steps(query.portion) for query in queries])
        multipliers = np.ceil(ROUND_REACH * np.sqrt(portions / portions.sum()) / reaches).astype(np.int64)
        exact_sums = [_sums(self._exact_counts[query.table], query.contrasts) for query in queries]
        gains = multipliers * reaches
        scaled = [sums.ravel() * multiplier for sums, multiplier in zip(exact_sums, multipliers, strict=True)]
        noisy, sigma = self._answer(name, np.concatenate(scaled), math.fsum(portions), record_reach=math.hypot(*gains))
        pieces = np.split(noisy, np.cumsum([sums.size for sums in exact_sums[:-1]], dtype=int))
        return [
            NoisyTable(piece.reshape(sums.shape) / gain, sigma / gain, query)
            for query, piece, sums, gain in zip(queries, pieces, exact_sums, gains, strict=True)
        ]

    def compare(self, name: str, comparisons: Sequence[Comparison], portion: float) -> Floats:
        """Answer the comparisons in one round.

        A record moves one cell of each table by 1, and so each distance by at most 1.
        """
        comparisons, portion = self.choose(name, (list(comparisons), portion))
        self._count(comparison.table for comparison in comparisons)
        exact_distances = np.array([_distance(self._exact_counts[asked.table], asked) for asked in comparisons])
        noisy, _ = self._answer(name, exact_distances, _in_steps(portion), record_reach=math.sqrt(len(comparisons)))
        return noisy.astype(float)

    def _answer(self, name: str, exact: Counts, portion: float, record_reach: float) -> tuple[Counts, float]:
        measurement = Measurement(name, CHARGE, portion, self._records_moved * record_reach)
        (noisy,) = self._curator.answer([Question(measurement, exact)])
        self.portion_left -= portion
        return noisy, self._curator.scale(measurement)

    def _count(self, tables: Iterable[Table]) -> None:
        if new := [table for table in dict.fromkeys(tables) if table not in self._exact_counts]:
            exact_counts = self._curator.total(partial(_count_tables, new), self._columns)
            self._exact_counts.update(zip(new, exact_counts, strict=True))


def _in_steps(portion: float) -> float:
    """Round a portion down to whole steps, which add up exactly."""
    return max(math.floor(portion * PORTION_STEPS + 1e-4), 1) / PORTION_STEPS


def _count_tables(tables: Sequence[Table], records: Records) -> list[Counts]:
    crossed = {axis for table in tables if len(table) > 1 for axis in table}
    cells = {axis: axis.cells(records) for axis in crossed}

    def count(table: Table) -> Counts:
        if len(table) == 1 and isinstance(table[0], Bins):
            return table[0].count(records)
        return cross([cells[axis] for axis in table], [axis.size for axis in table])

    return [count(table) for table in tables]


def _sums(exact_counts: Counts, contrasts: Sequence[Contrast]) -> Counts:
    for contrast in contrasts:
        sums = contrast.weights.T @ exact_counts.reshape(len(exact_counts), -1)
        exact_counts = sums.T.reshape(*exact_counts.shape[1:], -1)
    return exact_counts


def _distance(exact_counts: Counts, comparison: Comparison) -> int:
    """The exact L1 distance of the grouped table from the expected counts."""
    grouped = np.zeros(comparison.expected_counts.shape, np.int64)
    np.add.at(grouped, np.ix_(*comparison.groups), exact_counts)
    return int(np.abs(grouped - comparison.expected_counts).sum())
