"""What a release is and what it can be used for, in plain words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.showing import format_bounds
from privgeo_tasks.common import wording
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.forecast.counts import USEFUL_ERROR, CountErrors
from privgeo_tasks.measurements.summaries import ModelSummary
from privgeo_tasks.methods import METHODS, method_of
from privgeo_tasks.methods.method import ATTRIBUTES
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.scores.budget import linked_columns
from privgeo_tasks.scores.rulers import X_AXIS, Y_AXIS

NAMES_LISTED, PAIRS_LISTED = 8, 4
WIDE_BAND = 0.25  # from here up, passing the gate says little
STRONG_EPSILON, WEAK_EPSILON = 1, 4  # the best guess is right 74 and 99 times in 100
CHECKS = {
    "geometry": "Every feature is valid, and lies inside the extent.",
    "budget": "Every look at the real records was counted, and together they stay within the ε above.",
    "rules": "Every row obeys the rules and steps that were declared.",
    "KS": "No error, as it was measured, is over the limit that was set for it.",
}
GEOMETRY_FACTS = {
    "radius_m": "Positions are hidden within",
    "typical_displacement_m": "A vertex typically moved",
    "topology": "Topology",
    "neighbouring_pairs": "Pairs of neighbours",
    "neighbours_kept_share": "Of those, still neighbours",
    "components_before": "Connected parts before repair",
    "components": "Connected parts",
    "slivers_removed": "Slivers removed",
    "features_rehoused": "Features rebuilt after being squeezed out",
}


def subject(name: str, contract: Contract) -> str:
    """What a page calls a scored column or axis, or a variable of the model."""
    names = {X_AXIS: "Position, west to east", Y_AXIS: "Position, south to north", "geometry": "Length or area"}
    if end := contract.destination:
        names |= {end.x_name: "Destination, west to east", end.y_name: "Destination, south to north"}
        names |= {end.length_name: "Trip length"}
    return names.get(name, name)


def links(model: ModelSummary, contract: Contract) -> dict[str, Any]:
    """What each column was measured with, the groups of three, and the strong links that were not measured."""
    partners = {name: ["place"] * (name in model.linked_to_place) for name in contract.columns}
    for pair in model.linked_pairs:
        for name, other in (pair, pair[::-1]):
            partners.get(name, []).append(subject(other, contract))
    return {
        "partners": {name: ", ".join(others) for name, others in partners.items()},
        "triples": [", ".join(subject(name, contract) for name in triple) for triple in model.linked_triples],
        "unmeasured": [f"{subject(a, contract)} with {subject(b, contract)}" for a, b, _ in model.unmeasured_pairs],
    }


def uses(
    contract: Contract, charges: Sequence[Charge], moved_m: float | None, model: Mapping[str, Any] | None = None
) -> dict[str, list[str]]:
    """What a release is good for, and what it is bad for.

    `model` says which links were measured, and whether they were lost. A plan has none yet.
    """
    good, bad = _geometry_uses(contract, charges, moved_m)
    if contract.columns:
        good += ["Each column's distribution.", *_link_uses(contract, model)]
        bad += [ATTRIBUTES] * method_of(contract).keeps_features
        bad += ["Extremes, rare values and small groups, which the noise hides."]
        bad += ["Showing that two things are unrelated, or testing significance: weak links may be lost."]
    if cut := listed(contract.independent):
        bad += [f"Relating these to place or to other columns, since the links were cut: {cut}."]
    if person := contract.privacy.person:
        bad += [
            f"Counts or totals of the source's records, or histories by {person.column}. At most {person.max_records} "
            "of each one's records were kept, so counts may be far too low, and most so where some have many."
        ]
    return {"good": [*good, "Building and testing maps, models and pipelines."], "bad": bad}


def _geometry_uses(contract: Contract, charges: Sequence[Charge], moved_m: float | None) -> tuple[list[str], list[str]]:
    if not method_of(contract).keeps_features:
        errors = CountErrors.of(contract, charges)
        of, than = (" of the rows kept", " from that of the rows kept") if contract.privacy.person else ("", "")
        if contract.source.area:
            error = wording.about(errors.typical(errors.useful_records))
            return [f"Counts and maps by area{of}. An area's count is typically off by {error}{than}."], [
                "Anything about one person or event, or about where in an area it was.",
                f"Areas with under {wording.about(errors.useful_records)} rows, whose counts are typically off by over "
                f"{USEFUL_ERROR:.0%}.",
            ]
        return [
            f"Counts and heat maps{of}, where each area holds about {wording.about(errors.useful_records)} points or "
            f"more. Such a count is typically off by {USEFUL_ERROR:.0%}{than}, and larger ones by less."
        ], [
            "Anything about one address, person or event. A point that falls on a building says nothing about it.",
            f"Small counts: where there are 10 records, the release is typically off by {errors.typical(10):.0f}.",
        ]
    if moved_m:
        maps = f"Maps and spatial joins at scales well above {wording.length(moved_m)}."
        return [maps], ["Exact positions, lengths or areas.", "Hiding that a feature exists."]
    return ["Any use of the geometry."], ["Hiding any location, or that a feature exists."]


def _link_uses(contract: Contract, model: Mapping[str, Any] | None) -> list[str]:
    if model is None:
        strongest = "The strongest links between a column and place, or between two columns."
        return [strongest] if linked_columns(contract) else []
    if model["are_lost"]:
        return []
    names, lines = contract.columns.keys(), []
    if placed := model["linked_to_place"]:
        where = "every column" if names <= set(placed) else listed(placed)
        lines += [f"Broad patterns from place to place, in {where}."]
    pairs = [f"{first} with {second}" for first, second in model["linked_pairs"] if names >= {first, second}]
    if len(pairs) > PAIRS_LISTED:
        all_pairs = math.comb(len(names), 2)
        lines += [f"Strong links between two columns: {len(pairs):,} of the {all_pairs:,} pairs were measured."]
    elif pairs:
        lines += [f"The links that were measured: {listed(pairs)}."]
    return lines


def domain(column: Column) -> str:
    """The values that a released column can hold."""
    if column.bounds:
        return f"{type_of(column).plural}, clamped to {format_bounds(column)}"
    if column.has_domain:
        return f"One of: {listed([type_of(column).format_value(code) for code in range(column.category_count)])}"
    if column.is_ordered:
        return f"{type_of(column).plural}, clamped to a range that is found with noise"
    return "Common values only"


def caution(epsilon: float, delta: float) -> tuple[str, str, str] | None:
    """The tone, headline and detail of a banner for an ε that protects less than a reader would assume."""
    if epsilon <= STRONG_EPSILON:
        return None
    guesses = wording.best_guesses(epsilon, delta)
    if epsilon < WEAK_EPSILON:
        detail = f"A well-informed guess about one record could be right {guesses} times in 100."
        return "caution", f"At ε={epsilon:g}, the protection is moderate.", detail
    detail = "The guarantee rules out very little. Do not count on it alone to keep sensitive records private."
    return "warning", f"At ε={epsilon:g}, the protection is weak.", detail


def geometry_facts(geometry: Mapping[str, Any]) -> list[tuple[str, str]]:
    """What displacement and repair did to the features, as labelled figures."""
    if not METHODS[geometry["method"]].keeps_features:
        return []
    facts = dict(geometry) | ({} if geometry.get("neighbouring_pairs") else {"neighbours_kept_share": None})
    return [(text, _fact(key, facts[key])) for key, text in GEOMETRY_FACTS.items() if facts.get(key) is not None]


def _fact(key: str, fact: Any) -> str:
    if key.endswith("_m"):
        return wording.length(fact)
    if key.endswith("_share"):
        return f"{int(1000 * fact) / 10:g}%"  # never rounds a loss up to 100%
    return fact if isinstance(fact, str) else f"{fact:,}"


def listed(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - NAMES_LISTED
    return ", ".join(names[:NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")
