"""The marginals of variables that are already released for each row. They are public, so they are exact."""

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.columns.variables import SIZE, Variable
from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.synthesis.attributes.known import Known
from privgeo_tasks.synthesis.attributes.marginals import Marginal

QUANTILE_BINS = 256


def given_marginals(known: Known, sample: Records) -> list[Marginal]:
    """The marginal of the released size, if there is one, and of each given column but the area."""
    variables = [] if sample.size is None else [SIZE]
    for name, column in known.given.items():
        if not (known.areas and name == known.areas.name):
            variables += type_of(column).variables(name)
    return [_exact_marginal(variable, sample) for variable in variables]


def _exact_marginal(variable: Variable, sample: Records) -> Marginal:
    if variable.is_ordered:
        values = np.nan_to_num(variable.read(sample), nan=variable.low)
        cuts = np.unique(np.quantile(values, np.arange(QUANTILE_BINS) / QUANTILE_BINS, method="lower"))[1:]
    else:
        cuts = np.arange(variable.low, variable.high) + 1
    bins = Bins.at(variable, cuts)
    counts = bins.count(sample) + np.append(np.full(bins.size - 1, 1e-9), 0)
    return Marginal(bins, counts / counts.sum(), 0, 0, None)
