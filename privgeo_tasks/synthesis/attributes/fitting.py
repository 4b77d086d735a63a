"""Fits the model to the noisy links, one variable at a time, on a sample of the released rows."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from scipy.sparse import csc_array
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common import parallel
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.denoise import Basis, denoise
from privgeo_tasks.synthesis.attributes.levels import Levels, Projection
from privgeo_tasks.synthesis.attributes.links import LinkTable, LinkTables
from privgeo_tasks.synthesis.attributes.model import Conditional, Factor
from privgeo_tasks.synthesis.attributes.places import Places, Zones
from privgeo_tasks.synthesis.attributes.rounding import Weights

SCALING_ROUNDS = 6
RAKING_ROUNDS = 60  # cheap, and slow to settle where place decides a category
LEAST_WEIGHT = 1e-12


def fit(
    variables: Sequence[Levels],
    given: Sequence[Levels],
    tables: LinkTables,
    places: Places,
    sample: Records,
    rng: np.random.Generator,
) -> list[Conditional]:
    """Fit a conditional distribution for each variable, in the order in which they are to be drawn.

    The `given` variables are read from the geometry in `sample`.
    """
    sites, conditionals = places.sites.cells(sample), []
    drawn = {levels: levels.axis.cells(sample) for levels in given}
    order = _drawing_order(variables, tables)
    by_place = parallel.each(partial(_shares_by_site, places), [(each, tables.places.get(each)) for each in order])
    for levels, site_shares in zip(order, by_place, strict=True):
        pairs = {parent: tables.pairs[parent, levels] for parent in drawn if (parent, levels) in tables.pairs}
        pairs = dict(sorted(pairs.items(), key=lambda item: -item[1].strength))
        conditional = _fit_one(levels, site_shares, tables.places.get(levels), pairs, places, sites, drawn)
        drawn[levels] = conditional.draw(sites, drawn, rng, is_whole=False)
        conditionals.append(conditional)
    return conditionals


def _drawing_order(variables: Sequence[Levels], tables: LinkTables) -> list[Levels]:
    """Order the variables greedily, by their strongest link to place or to an earlier one."""
    ties = dict.fromkeys(variables, 0.0) | {levels: table.strength for levels, table in tables.places.items()}
    order = []
    while ties:
        order.append(strongest := max(ties, key=ties.__getitem__))
        del ties[strongest]
        for other in ties:
            if pair := tables.pairs.get((strongest, other)):
                ties[other] = max(ties[other], pair.strength)
    return order


def _fit_one(
    levels: Levels,
    site_shares: Floats,
    to_place: LinkTable[Zones] | None,
    to_parents: Mapping[Levels, LinkTable[Projection]],
    places: Places,
    sites: Cells,
    drawn: Mapping[Levels, Cells],
) -> Conditional:
    """Fit one variable's conditional by iterative proportional fitting.

    Each pair is denoised toward what the model makes of it without that pair.
    """
    site_weights = np.maximum(site_shares, LEAST_WEIGHT).astype(np.float32)
    if not to_parents:
        return Conditional(levels, site_weights, [], follows_place=bool(to_place))
    rows = _SampleOdds(site_weights.take(sites, axis=0), places.masses.sum())
    factors: list[Factor] = []
    for parent, measured in to_parents.items():
        guess = rows.table(drawn[parent], len(parent))
        wanted = _pair_counts(measured, parent, levels, guess)
        factors.append(Factor(parent, rows.scale(drawn[parent], _ratio(wanted, guess)), wanted))
    for _ in range(SCALING_ROUNDS):
        if to_place:
            zones = to_place.rows
            wanted, found = site_shares * places.masses[:, None], rows.table(sites, places.sites.size)
            ratios = _ratio(zones.memberships.T @ wanted, zones.memberships.T @ found)
            site_weights *= rows.scale(sites, np.exp(zones.memberships @ np.log(ratios)))
        for factor in reversed(factors):
            found = rows.table(drawn[factor.parent], len(factor.parent))
            factor.weights[:] *= rows.scale(drawn[factor.parent], _ratio(factor.fitted_counts, found))
    return Conditional(levels, site_weights, factors, follows_place=bool(to_place))


class _SampleOdds:
    """Each sampled row's odds for each level."""

    def __init__(self, odds: Weights, size: float) -> None:
        self.odds, self.row_weight = odds, size / len(odds)
        self._ones, self._starts = np.ones(odds.shape[1], np.float32), np.arange(len(odds) + 1, dtype=np.int32)

    def table(self, groups: Cells, count: int) -> Floats:
        """The expected counts in the whole release, by each row's group and by level."""
        shares = csc_array((1 / (self.odds @ self._ones), groups, self._starts), shape=(count, len(groups)))
        table: Floats = (shares @ self.odds).astype(float) * self.row_weight
        return table

    def scale(self, groups: Cells, ratios: Floats) -> Weights:
        """Multiply each row's odds by its group's ratios, and return those as weights."""
        weights = ratios.astype(np.float32)
        self.odds *= weights.take(groups, axis=0)
        return weights


def _ratio(wanted: Floats, found: Floats) -> Floats:
    """The step of proportional fitting, kept finite for empty cells."""
    return ((wanted + 1e-3) / (found + 1e-3)).clip(1e-3, 1e2)


def _shares_by_site(places: Places, linked: tuple[Levels, LinkTable[Zones] | None]) -> Floats:
    """Estimate a variable's shares at each site from its noisy link to place, if it has one.

    They depend on no other variable, so workers compute them ahead of the fit.
    """
    levels, measured = linked
    if measured is None:
        return np.tile(levels.shares, (places.sites.size, 1))
    threadpool_limits(1)  # on a cluster's worker too, since sums in another order could change a drawn value
    zones, projection = measured.rows, measured.columns
    kernels, families = zones.scales
    masses = np.bincount(zones.patch_of_site, places.masses)
    patches = Basis(
        zones.patch_means @ zones.memberships @ kernels,
        zones.patch_means @ zones.contrast.unit_weights,
        families,
        np.full(len(families), tuning.PLACE_SPREAD / max(1 - measured.strength / 2, tuning.LEAST_MIXING)),
    )
    totals = levels.shares * masses.sum()
    guess = np.outer(masses, levels.shares)
    found = denoise(guess, totals, patches, _basis(levels, projection), measured.noisy_sums, measured.sigma)
    logits = zones.memberships @ (kernels @ found.coefficients @ projection.basis.T) + found.offsets
    logits += np.log(levels.shares)
    shares = _raked(softmax(logits, axis=1), totals, places.masses)
    # Where place decides a category, smoothing scatters wrong ones along its borders. Sharpen if the sums allow.
    greatest_strength = 2 * (1 - levels.shares @ levels.shares)
    if not levels.variable.is_ordered and measured.strength > tuning.DECIDED_STRENGTH * greatest_strength:
        sharp = _raked(softmax(logits * tuning.SHARPENING, axis=1), totals, places.masses)
        if _misfit(sharp, measured, places) < tuning.MISFIT_TOLERANCE * _misfit(shares, measured, places):
            return sharp
    return shares


def _raked(shares: Floats, totals: Floats, masses: Floats) -> Floats:
    """Rake the shares: scale each level alike in every row, until it reaches its total."""
    factors = np.ones(len(totals))
    for _ in range(RAKING_ROUNDS):
        factors = (totals / (masses / (shares @ factors) @ shares + 1e-9)).clip(1e-9, 1e9)
    return shares * factors / (shares @ factors)[:, None]


def _misfit(shares: Floats, measured: LinkTable[Zones], places: Places) -> float:
    """The squared error of the sums that these shares imply, plus an allowance for misplaced rows."""
    counts = shares * places.masses[:, None]
    sums = measured.rows.contrast.unit_weights.T @ counts @ measured.columns.contrast.unit_weights
    return float(((measured.noisy_sums - sums) ** 2 + (tuning.LOCATION_ERROR * sums) ** 2).sum())


def _pair_counts(measured: LinkTable[Projection], parent: Levels, levels: Levels, guess: Floats) -> Floats:
    """Estimate a pair's table from its noisy sums, with the variable's known totals."""
    # The guess may be off by all of the true link, or by all of the link that it has itself.
    guessed_strength = np.abs(guess / guess.sum() - np.outer(parent.shares, levels.shares)).sum()
    spread = max(measured.strength, guessed_strength, tuning.LEAST_PAIR_SPREAD)
    rows, columns = _basis(parent, measured.rows, spread), _basis(levels, measured.columns)
    totals, masses = levels.shares * guess.sum(), guess.sum(axis=1)
    counts = denoise(guess, totals, rows, columns, measured.noisy_sums, measured.sigma).counts
    raked: Floats = _raked(counts + LEAST_WEIGHT, totals, masses) * masses[:, None]
    return raked


def _basis(levels: Levels, projection: Projection, spread: float = 1.0) -> Basis:
    """A variable's basis with its prior: faster cosines are expected to be smaller, and categories alike."""
    count, weights = projection.basis.shape[1], projection.contrast.unit_weights
    if levels.variable.is_ordered:
        return Basis(projection.basis, weights, [1] * count, spread / np.arange(1, count + 1))
    return Basis(projection.basis, weights, [count], np.array([spread]))
