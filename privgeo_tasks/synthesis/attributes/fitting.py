"""Fits the model to the noisy links, one variable at a time, on a sample of the released rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csc_array, csr_array

from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.measurements.records import Floats, Records
from privgeo_tasks.synthesis.attributes.denoise import Side, denoise, softmax
from privgeo_tasks.synthesis.attributes.levels import Levels, View
from privgeo_tasks.synthesis.attributes.links import LinkTables, PairTable, PlaceTable
from privgeo_tasks.synthesis.attributes.model import Conditional, Factor, Model
from privgeo_tasks.synthesis.attributes.places import Places
from privgeo_tasks.synthesis.attributes.rounding import Weights

SCALING_ROUNDS = 6
TOTAL_ROUNDS = 60
PLACE_SPREAD = 0.5
DECIDED = 0.5  # the share of a category's diversity that place must explain
SHARPENING = 4
LEAST_WEIGHT = 1e-12


def fit(
    variables: Sequence[Levels], tables: LinkTables, places: Places, sample: Records, rng: np.random.Generator
) -> Model:
    size, sites, conditionals = round(places.masses.sum()), places.sites.cells(sample), []
    drawn: dict[Levels, Cells] = {}
    for levels in _drawing_order(variables, tables):
        pairs = {parent: tables.pairs[parent, levels] for parent in drawn if (parent, levels) in tables.pairs}
        pairs = dict(sorted(pairs.items(), key=lambda item: -item[1].strength))
        conditional = _fit_one(levels, tables.places.get(levels), pairs, places, sites, drawn)
        drawn[levels] = conditional.draw(sites, drawn, rng, is_whole=len(sample) == size)
        conditionals.append(conditional)
    return Model(places.sites, conditionals, size)


def _drawing_order(variables: Sequence[Levels], tables: LinkTables) -> list[Levels]:
    """Next comes the variable most tied to place or to one already drawn, so that it needs no unmeasured link."""
    ties = dict.fromkeys(variables, 0.0) | {levels: table.strength for levels, table in tables.places.items()}
    order: list[Levels] = []
    while ties:
        order.append(max(ties, key=ties.__getitem__))
        del ties[order[-1]]
        for other in ties:
            if pair := tables.pairs.get((order[-1], other)):
                ties[other] = max(ties[other], pair.strength)
    return order


def _fit_one(
    levels: Levels,
    to_place: PlaceTable | None,
    to_parents: Mapping[Levels, PairTable],
    places: Places,
    sites: Cells,
    drawn: Mapping[Levels, Cells],
) -> Conditional:
    """Iterative proportional fitting. Each pair is denoised toward what the model makes of it without that pair."""
    site_shares = _site_shares(levels, to_place, places) if to_place else np.tile(levels.shares, (places.sites.size, 1))
    site_weights = np.maximum(site_shares, LEAST_WEIGHT).astype(np.float32)
    if not to_parents:
        return Conditional(levels, site_weights, [])
    rows = _Rows(site_weights.take(sites, axis=0), places.masses.sum())
    factors: list[Factor] = []
    for parent, measured in to_parents.items():
        guess = rows.table(drawn[parent], len(parent))
        wanted = _pair_counts(measured, parent, levels, guess)
        factors.append(Factor(parent, rows.scale(drawn[parent], _ratio(wanted, guess)), wanted))
    for _ in range(SCALING_ROUNDS):
        if to_place:
            zones = to_place.zones
            wanted, found = site_shares * places.masses[:, None], rows.table(sites, places.sites.size)
            ratios = _ratio(zones.memberships.T @ wanted, zones.memberships.T @ found)
            site_weights *= rows.scale(sites, np.exp(zones.memberships @ np.log(ratios)))
        for factor in reversed(factors):
            found = rows.table(drawn[factor.parent], len(factor.parent))
            factor.weights[:] *= rows.scale(drawn[factor.parent], _ratio(factor.fitted_counts, found))
    return Conditional(levels, site_weights, factors)


class _Rows:
    """Each sampled row's odds for each level."""

    def __init__(self, odds: Weights, size: float) -> None:
        self.odds, self.row_weight = odds, size / len(odds)
        self._ones, self._starts = np.ones(odds.shape[1], np.float32), np.arange(len(odds) + 1, dtype=np.int32)

    def table(self, groups: Cells, count: int) -> Floats:
        shares = csc_array((1 / (self.odds @ self._ones), groups, self._starts), shape=(count, len(groups)))
        table: Floats = (shares @ self.odds).astype(float) * self.row_weight
        return table

    def scale(self, groups: Cells, ratios: Floats) -> Weights:
        weights = ratios.astype(np.float32)
        self.odds *= weights.take(groups, axis=0)
        return weights


def _ratio(wanted: Floats, found: Floats) -> Floats:
    return ((wanted + 1e-3) / (found + 1e-3)).clip(1e-3, 1e2)


def _site_shares(levels: Levels, measured: PlaceTable, places: Places) -> Floats:
    zones, view = measured.zones, measured.view
    bumps, families = zones.scales
    masses = np.bincount(zones.patch_of_site, places.masses)
    patches = Side(
        zones.patch_means @ zones.memberships @ bumps,
        zones.patch_means @ zones.contrast.unit_weights,
        families,
        np.full(len(families), PLACE_SPREAD),
    )
    totals = levels.shares * masses.sum()
    guess = np.outer(masses, levels.shares)
    found = denoise(guess, totals, patches, _side(levels, view), measured.noisy.noisy_sums, measured.noisy.sigma)
    logits = zones.memberships @ (bumps @ found.sizes @ view.shapes.T) + found.offsets + np.log(levels.shares)
    shares = softmax(logits)
    if not levels.variable.is_ordered and _explained(shares, places.masses) > DECIDED:
        shares = softmax(logits * SHARPENING)
    lifts = np.ones(len(levels))
    for _ in range(TOTAL_ROUNDS):
        lifts = (totals / (places.masses / (shares @ lifts) @ shares + 1e-9)).clip(1e-9, 1e9)
    lifted: Floats = shares * lifts / (shares @ lifts)[:, None]
    return lifted


def _explained(shares: Floats, masses: Floats) -> float:
    """Goodman and Kruskal's tau."""
    within = 1 - np.average((shares**2).sum(axis=1), weights=masses)
    return float(1 - within / (1 - (np.average(shares, axis=0, weights=masses) ** 2).sum() + 1e-9))


def _pair_counts(measured: PairTable, parent: Levels, levels: Levels, guess: Floats) -> Floats:
    rows, columns = _side(parent, measured.views[0], max(measured.strength, 0.05)), _side(levels, measured.views[1])
    return denoise(guess, levels.shares * guess.sum(), rows, columns, measured.noisy_sums, measured.sigma).counts


def _side(levels: Levels, view: View, spread: float = 1.0) -> Side:
    count = view.shapes.shape[1]
    weights: csr_array = view.contrast.unit_weights
    if levels.variable.is_ordered:
        return Side(view.shapes, weights, [1] * count, spread / np.arange(1, count + 1))
    return Side(view.shapes, weights, [count], np.array([spread]))
