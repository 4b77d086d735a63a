"""What the attribute model's noisy answers showed, for the certificate and the report."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class NoisyHistogram:
    """One column's counts, as they were measured."""

    edges: list[float] | None  # in the units of `Records`; a category has none
    noisy_counts: list[float]
    sigma: float
    noisy_missing: float | None


@dataclass(frozen=True, kw_only=True)
class ModelSummary:
    """Which domains were found, and which links were measured."""

    found_domains: list[str]
    empty_domains: list[str]  # columns in which nothing stood out of the noise
    value_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # that numbers were drawn within
    linked_to_place: list[str]
    linked_pairs: list[tuple[str, str]]
    linked_triples: list[tuple[str, str, str]] = field(default_factory=list)
    # Strong links that were not measured, each with the noisy total variation between the records and the model.
    unmeasured_pairs: list[tuple[str, str, float]] = field(default_factory=list)
