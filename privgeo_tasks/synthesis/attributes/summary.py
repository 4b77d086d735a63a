"""What the gate and the report are told about the model. There is no model without columns and rows."""

from collections.abc import Mapping

from privgeo_tasks.measurements.domains import Found
from privgeo_tasks.measurements.summaries import ModelSummary, NoisyHistogram
from privgeo_tasks.synthesis.attributes.marginals import Marginal
from privgeo_tasks.synthesis.attributes.model import Model


def expected_distances(model: Model | None) -> dict[str, float]:
    """Each column's distance from the records that noise seldom exceeds."""
    return {name: marginal.expected_distance for name, marginal in _leading_marginals(model).items()}


def noisy_histograms(model: Model | None) -> dict[str, NoisyHistogram]:
    """Each column's last histogram, as it was measured."""
    histograms = {}
    for name, marginal in _leading_marginals(model).items():
        if (noisy := marginal.measured) is None:
            continue
        variable = marginal.bins.variable
        edges = variable.in_column_units(noisy.edges)
        histograms[name] = NoisyHistogram(
            edges=edges.tolist() if variable.is_ordered or variable.part == "day" else None,
            noisy_counts=noisy.noisy_sums[:-1].round(1).tolist(),
            sigma=noisy.sigma,
            noisy_missing=round(noisy.noisy_sums[-1], 1) if variable.nullable else None,
        )
    return histograms


def describe(model: Model | None, found: Mapping[str, Found]) -> ModelSummary:
    """Summarise which domains were found and which links the model holds."""
    conditionals = model.conditionals if model else []
    pairs = {
        tuple(sorted((each.levels.variable.column, factor.parent.variable.column)))
        for each in conditionals
        for factor in each.factors
    }
    marginals = _leading_marginals(model)
    only_other = {name for name, domain in found.items() if domain.holds_only_other}
    only_null = {name for name, marginal in marginals.items() if marginal.measured is None}
    variables = [each.bins.variable for each in marginals.values() if each.bins.variable.part == "value"]
    return ModelSummary(
        found_domains=sorted(found),
        empty_domains=sorted(only_other | only_null),
        value_ranges={each.column: (each.low, each.high) for each in variables if each.is_ordered},
        linked_to_place=sorted({each.levels.variable.column for each in conditionals if each.follows_place}),
        linked_pairs=sorted((first, second) for first, second in pairs if first != second),
    )


def _leading_marginals(model: Model | None) -> dict[str, Marginal]:
    """The marginal that stands for each column. A date's weekday and time of day are left out."""
    marginals = [each.levels.marginal for each in model.conditionals] if model else []
    return {each.bins.variable.column: each for each in marginals if each.bins.variable.part not in ("weekday", "time")}
