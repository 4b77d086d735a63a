"""What the gate and the report are told about the model. There is no model without columns and rows."""

from collections.abc import Mapping

from privgeo_tasks.measurements.domains import Found
from privgeo_tasks.measurements.summaries import ModelSummary, NoisyHistogram
from privgeo_tasks.synthesis.attributes.links import Members
from privgeo_tasks.synthesis.attributes.marginals import Marginal
from privgeo_tasks.synthesis.attributes.model import Model

STRONG_VARIATION = 0.03  # the total variation from which a link that was left out is named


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
    measured = {(_columns(members), len(members)) for members in model.measured} if model else set()
    pairs = sorted((names[0], names[1]) for names, count in measured if len(names) == count == 2)
    left_out = {
        _columns(link.members): round(link.strength / 2, 3)
        for link in sorted(model.left_out if model else [], key=lambda link: link.strength)
        if len(link.members) == len(_columns(link.members)) == 2 and link.strength / 2 >= STRONG_VARIATION
    }
    marginals = _leading_marginals(model)
    only_other = {name for name, domain in found.items() if domain.holds_only_other}
    only_null = {name for name, marginal in marginals.items() if marginal.measured is None}
    variables = [each.bins.variable for each in marginals.values() if each.bins.variable.part == "value"]
    return ModelSummary(
        found_domains=sorted(found),
        empty_domains=sorted(only_other | only_null),
        value_ranges={each.column: (each.low, each.high) for each in variables if each.is_ordered},
        linked_to_place=sorted(names[0] for names, count in measured if count == 1),
        linked_pairs=pairs,
        linked_triples=sorted((names[0], names[1], names[2]) for names, _ in measured if len(names) == 3),
        unmeasured_pairs=sorted(
            ((names[0], names[1], variation) for names, variation in left_out.items() if names not in pairs),
            key=lambda each: -each[2],
        ),
    )


def _columns(members: Members) -> tuple[str, ...]:
    return tuple(sorted({levels.variable.column for levels in members}))


def _leading_marginals(model: Model | None) -> dict[str, Marginal]:
    """The marginal that stands for each column. A date's weekday and time of day are left out."""
    marginals = [each.levels.marginal for each in model.conditionals] if model else []
    return {each.bins.variable.column: each for each in marginals if each.bins.variable.part not in ("weekday", "time")}
