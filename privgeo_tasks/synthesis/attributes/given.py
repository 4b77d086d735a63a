"""What is already public, in the model's terms: marginals of given columns, known tables and forbidden pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.columns.variables import SIZE, Variable
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.axes import Bins, just_above
from privgeo_tasks.synthesis.attributes.known import Constraint, Known, KnownTable
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.links import Members
from privgeo_tasks.synthesis.attributes.marginals import Marginal

QUANTILE_BINS = 256
NO_COUNT = 1e-9  # keeps every share above zero
WITHIN_LEVEL = np.array([1e-9, 0.25, 0.5, 0.75, 1 - 1e-9])  # the quantiles of a level at which a rule is tried


@dataclass(frozen=True)
class KnownLinks:
    """The links that need no measuring, each as a table with one axis for the levels of each member."""

    counts: dict[Members, Floats]
    allowed: dict[Members, Floats]  # 0 where a rule forbids a pair of levels, and otherwise 1


def given_marginals(known: Known, sample: Records) -> list[Marginal]:
    """The marginal of the released size, if there is one, and of each given column."""
    variables = [] if sample.size is None else [SIZE]
    for name, column in known.given.items():
        variables += type_of(column).variables(name)
    return [_exact_marginal(variable, sample) for variable in variables]


def _exact_marginal(variable: Variable, sample: Records) -> Marginal:
    if variable.is_ordered:
        values = np.nan_to_num(variable.read(sample), nan=variable.low)
        cuts = np.unique(np.quantile(values, np.arange(QUANTILE_BINS) / QUANTILE_BINS, method="lower"))[1:]
    else:
        cuts = np.arange(variable.low, variable.high) + 1
    bins = Bins.at(variable, cuts)
    counts = bins.count(sample) + np.append(np.full(bins.size - 1, NO_COUNT), 0)
    return Marginal(bins, counts / counts.sum(), 0, 0, None)


def with_known_counts(marginal: Marginal, known: Known) -> Marginal:
    """The marginal that the first known table of its column has, or else the one that was measured."""
    variable = marginal.bins.variable
    table = next((table for table in known.tables if variable.column in table.names), None)
    if table is None:
        return marginal
    axis = table.names.index(variable.column)
    values = variable.read(table.keys_along(axis))
    cuts = np.union1d(values, just_above(variable, values))  # a bin for each value, however far apart they lie
    bins = Bins.at(variable, cuts[(cuts > variable.low) & (cuts <= variable.high)])
    totals = np.moveaxis(table.counts, axis, 0).reshape(table.counts.shape[axis], -1).sum(axis=1)
    counts = np.bincount(bins.cells(table.keys_along(axis)), totals, bins.size)
    counts += np.append(np.full(bins.size - 1, NO_COUNT), 0)
    return replace(marginal, bins=bins, shares=counts / counts.sum(), sigma=0)


def known_links(known: Known, variables: Sequence[Levels], size: int) -> KnownLinks:
    """Restate the known tables and the rules on two columns by levels. Rules on a date are left out."""
    whole = {levels.variable.column: levels for levels in variables if levels.variable.part == "value"}
    links = KnownLinks({}, {})
    for table in known.tables:
        members = tuple(levels for levels in variables if levels.variable.column in table.names)
        if len(members) > 1:
            links.counts[members] = _by_levels(table, members) * (size / max(table.counts.sum(), 1))
    for constraint in known.constraints:
        pair = tuple(levels for name, levels in whole.items() if name in constraint.names)
        if len(pair) == len(set(constraint.names)) == 2:
            links.allowed[pair] = links.allowed.get(pair, 1) * _allowed(constraint, *pair)
    return links


def _by_levels(table: KnownTable, members: Members) -> Floats:
    cells = []
    for levels in members:
        axis = table.names.index(levels.variable.column)
        others = [other for other in range(len(table.names)) if other != axis]
        cells.append(np.expand_dims(levels.axis.cells(table.keys_along(axis)), others))
    counts = np.zeros([*map(len, members)])
    np.add.at(counts, tuple(cells), table.counts)
    return counts


def _allowed(constraint: Constraint, first: Levels, second: Levels) -> Floats:
    """Whether any values of each pair of levels meet a rule. A level that nothing suits is left free."""
    tried = [
        levels.values(np.arange(len(levels)).repeat(len(WITHIN_LEVEL)), np.tile(WITHIN_LEVEL, len(levels)))
        for levels in (first, second)
    ]
    rows, columns = (grid.ravel() for grid in np.meshgrid(*tried, indexing="ij"))
    holds = constraint.holds({first.variable.column: rows, second.variable.column: columns})
    allowed = np.asarray(holds.reshape(len(first), len(WITHIN_LEVEL), len(second), -1).any(axis=(1, 3)))
    return np.asarray(allowed | ~allowed.any(axis=0) | ~allowed.any(axis=1, keepdims=True), float)
