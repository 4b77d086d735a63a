"""Fits the model to the noisy links, one variable at a time, on a sample of the released rows."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from scipy.sparse import csc_array, csr_array
from threadpoolctl import threadpool_limits

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common import parallel
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.synthesis.attributes.denoise import Side, denoise, softmax
from privgeo_tasks.synthesis.attributes.levels import Levels, View
from privgeo_tasks.synthesis.attributes.links import LinkTables, PairTable, PlaceTable
from privgeo_tasks.synthesis.attributes.model import Conditional, Factor
from privgeo_tasks.synthesis.attributes.places import Places
from privgeo_tasks.synthesis.attributes.rounding import Weights

SCALING_ROUNDS = 6
TOTAL_ROUNDS = 60  # cheap, and slow to settle where place decides a category
PLACE_SPREAD = 0.4  # of log odds from place to place, expected of a weak link
LEAST_MIXING = 0.2  # the spread expected of a strong link is at most the above over this
LEAST_PAIR_SPREAD = 0.05
DECIDED = 0.7  # of the greatest strength that a link to place could have
SHARPENING = 6  # the power to which odds are raised
MISFIT_TOLERANCE = 1.5  # how much worse the sharp shares may fit
LOCATION_ERROR = 0.1  # of the released rows in a zone
LEAST_WEIGHT = 1e-12


def fit(
    variables: Sequence[Levels],
    given: Sequence[Levels],
    tables: LinkTables,
    places: Places,
    sample: Records,
    rng: np.random.Generator,
) -> list[Conditional]:
    sites, conditionals = places.sites.cells(sample), []
    drawn = {levels: levels.axis.cells(sample) for levels in given}
    order = _drawing_order(variables, tables)
    by_place = parallel.each(
        partial(_shares_by_site, places), [(levels, tables.places.get(levels)) for levels in order]
    )
    for levels, site_shares in zip(order, by_place, strict=True):
        pairs = {parent: tables.pairs[parent, levels] for parent in drawn if (parent, levels) in tables.pairs}
        pairs = dict(sorted(pairs.items(), key=lambda item: -item[1].strength))
        conditional = _fit_one(levels, site_shares, tables.places.get(levels), pairs, places, sites, drawn)
        drawn[levels] = conditional.draw(sites, drawn, rng, is_whole=False)
        conditionals.append(conditional)
    return conditionals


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
    site_shares: Floats,
    to_place: PlaceTable | None,
    to_parents: Mapping[Levels, PairTable],
    places: Places,
    sites: Cells,
    drawn: Mapping[Levels, Cells],
) -> Conditional:
    """Iterative proportional fitting. Each pair is denoised toward what the model makes of it without that pair."""
    site_weights = np.maximum(site_shares, LEAST_WEIGHT).astype(np.float32)
    if not to_parents:
        return Conditional(levels, site_weights, [], follows_place=bool(to_place))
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
    return Conditional(levels, site_weights, factors, follows_place=bool(to_place))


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


def _shares_by_site(places: Places, linked: tuple[Levels, PlaceTable | None]) -> Floats:
    """It needs no variable to be drawn first, so workers run ahead with it."""
    levels, measured = linked
    if measured is None:
        return np.tile(levels.shares, (places.sites.size, 1))
    threadpool_limits(1)  # on a cluster's worker too, since sums in another order could change a drawn value
    return _denoised_shares(levels, measured, places)


def _denoised_shares(levels: Levels, measured: PlaceTable, places: Places) -> Floats:
    zones, view = measured.zones, measured.view
    bumps, families = zones.scales
    masses = np.bincount(zones.patch_of_site, places.masses)
    patches = Side(
        zones.patch_means @ zones.memberships @ bumps,
        zones.patch_means @ zones.contrast.unit_weights,
        families,
        np.full(len(families), PLACE_SPREAD / max(1 - measured.strength / 2, LEAST_MIXING)),
    )
    totals = levels.shares * masses.sum()
    guess = np.outer(masses, levels.shares)
    found = denoise(guess, totals, patches, _side(levels, view), measured.noisy.noisy_sums, measured.noisy.sigma)
    logits = zones.memberships @ (bumps @ found.sizes @ view.shapes.T) + found.offsets + np.log(levels.shares)
    shares = _lifted(softmax(logits), totals, places.masses)
    # Where place decides a category, doubt about borders shows as a haze of wrong ones. Clear it if the sums allow.
    if not levels.variable.is_ordered and measured.strength > DECIDED * 2 * (1 - levels.shares @ levels.shares):
        sharp = _lifted(softmax(logits * SHARPENING), totals, places.masses)
        if _misfit(sharp, measured, places) < MISFIT_TOLERANCE * _misfit(shares, measured, places):
            return sharp
    return shares


def _lifted(shares: Floats, totals: Floats, masses: Floats) -> Floats:
    """With each level scaled alike everywhere, so that it reaches its total."""
    lifts = np.ones(len(totals))
    for _ in range(TOTAL_ROUNDS):
        lifts = (totals / (masses / (shares @ lifts) @ shares + 1e-9)).clip(1e-9, 1e9)
    lifted: Floats = shares * lifts / (shares @ lifts)[:, None]
    return lifted


def _misfit(shares: Floats, measured: PlaceTable, places: Places) -> float:
    """With an allowance for the error in where the released rows are, which no shares can mend."""
    counts, noisy_sums = shares * places.masses[:, None], measured.noisy.noisy_sums
    sums = measured.zones.contrast.unit_weights.T @ counts @ measured.view.contrast.unit_weights
    return float(((noisy_sums - sums) ** 2 + (LOCATION_ERROR * sums) ** 2).sum())


def _pair_counts(measured: PairTable, parent: Levels, levels: Levels, guess: Floats) -> Floats:
    # The guess may be off by all of the true link, or by all of the link that it has itself.
    guessed_strength = np.abs(guess / guess.sum() - np.outer(parent.shares, levels.shares)).sum()
    spread = max(measured.strength, guessed_strength, LEAST_PAIR_SPREAD)
    rows, columns = _side(parent, measured.views[0], spread), _side(levels, measured.views[1])
    totals, masses = levels.shares * guess.sum(), guess.sum(axis=1)
    counts = denoise(guess, totals, rows, columns, measured.noisy_sums, measured.sigma).counts
    lifted: Floats = _lifted(counts + LEAST_WEIGHT, totals, masses) * masses[:, None]
    return lifted


def _side(levels: Levels, view: View, spread: float = 1.0) -> Side:
    count = view.shapes.shape[1]
    weights: csr_array = view.contrast.unit_weights
    if levels.variable.is_ordered:
        return Side(view.shapes, weights, [1] * count, spread / np.arange(1, count + 1))
    return Side(view.shapes, weights, [count], np.array([spread]))
