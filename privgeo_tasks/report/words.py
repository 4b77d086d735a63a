"""What a release is and what it can be used for, in plain words."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.showing import format_bounds
from privgeo_tasks.common import wording
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.forecast.counts import USEFUL_ERROR, CountErrors
from privgeo_tasks.methods import METHODS, method_of
from privgeo_tasks.methods.method import ATTRIBUTES
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.report.charts import WHISKER_SIGMAS
from privgeo_tasks.scores.budget import linked_columns
from privgeo_tasks.scores.results import LINK_LOSS
from privgeo_tasks.scores.rulers import X_AXIS, Y_AXIS

NAMES_LISTED, PAIRS_LISTED = 8, 4
WIDE_BAND = 0.25  # from here up, passing the gate says little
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


def subject(name: str) -> str:
    """What a page calls a scored column or axis."""
    return {X_AXIS: "Position, west to east", Y_AXIS: "Position, south to north"}.get(name, name)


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


def joint_score(score: Mapping[str, Any]) -> tuple[str, str, str]:
    """A joint score's line in the report: what was scored, the score with its noise, and its band."""
    noise = WHISKER_SIGMAS * score["sigma"]
    show: Callable[[float], str]
    if score["statistic"] == "moran_error":
        of = "counts" if score["subject"] == "geometry" else score["subject"]
        name = f"Clustering of {of} (Moran's I is {score['released']:.2f} in the release)"
        show = "{:.2f}".format
    elif score["statistic"] == "wasserstein_m":
        name, show = "Distance from the real points (sliced Wasserstein)", wording.length
    elif score["statistic"] == LINK_LOSS:
        name, show = "Dependence lost, beyond half of it", "{:.2f}".format
    else:
        name, show = "Pairs of columns (mean total variation)", wording.percent
    if noise >= score["largest"] / 2:
        return name, "too noisy to tell", ""
    band = show(score["band"]) + ("*" if score["threshold"] is None else "")
    return name, f"{show(max(score['noisy_distance'], 0))} ± {show(noise)}", band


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
