"""From a link's noisy sums to the table that the model is fitted to."""

from functools import cache, reduce

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, kron
from scipy.special import softmax
from threadpoolctl import ThreadpoolController

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.denoise import Basis, denoise
from privgeo_tasks.synthesis.attributes.levels import Levels, Projection
from privgeo_tasks.synthesis.attributes.links import LinkTable
from privgeo_tasks.synthesis.attributes.places import Places, Zones
from privgeo_tasks.synthesis.attributes.territories import territory_logits

RAKING_ROUNDS = 60  # cheap, and slow to settle where one variable decides another
BORDER_STEPS = 16
LONGEST_STEP = 3  # of a logit
TINY = 1e-12

_libraries = cache(ThreadpoolController)  # looking for them takes longer than a small estimate


def shares_by_site(places: Places, linked: tuple[Levels, LinkTable | None], implied: Floats | None = None) -> Floats:
    """Estimate a variable's shares at each site from its noisy link to place, if it has one.

    The estimate starts from the counts by site that are `implied` by other variables, or else from even shares.
    """
    levels, measured = linked
    if measured is None or measured.zones is None:
        return np.tile(levels.shares, (places.sites.size, 1))
    _libraries().limit(limits=1)  # on a cluster's worker too, since sums in another order could change a drawn value
    zones, (projection,), strength = measured.zones, measured.projections, measured.link.strength
    kernels, families = zones.scales
    masses = np.bincount(zones.patch_of_site, places.masses)
    patches = Basis(
        zones.patch_means @ zones.memberships @ kernels,
        zones.patch_means @ zones.contrast.unit_weights,
        families,
        np.full(len(families), tuning.PLACE_SPREAD / max(1 - strength / 2, tuning.LEAST_MIXING)),
        tuning.AREA_OVERLAP_DISCOUNT if places.are_areas else tuning.OVERLAP_DISCOUNT,
    )
    totals = levels.shares * masses.sum()
    first = np.tile(levels.shares, (places.sites.size, 1))
    if implied is not None:
        first = raked(implied + TINY, totals, places.masses)
    elif measured.link.is_decided and (territories := territory_logits(places, levels, zones, measured)).any():
        first = raked(np.exp(territories), totals, places.masses)
    guess = zones.patch_means @ first * masses[:, None]
    found = denoise(guess, totals, patches, _basis(levels, projection), measured.noisy_sums, measured.sigma)
    logits = zones.memberships @ (kernels @ found.coefficients @ projection.basis.T) + found.offsets
    logits += np.log(first + TINY)
    shares = raked(softmax(logits, axis=1), totals, places.masses)
    # Where place decides a category, smoothing scatters wrong ones along its borders. Sharpen if the sums allow.
    if measured.link.is_decided:
        sigma = levels.marginal.sigma * masses.sum()
        sharp = _with_borders_moved(logits * tuning.SHARPENING, totals, places.masses, sigma)
        misfits = [_misfit(each * places.masses[:, None], zones, measured) for each in (sharp, shares)]
        if misfits[0] < tuning.MISFIT_TOLERANCE * misfits[1]:
            return sharp
    return shares


def pair_counts(measured: LinkTable, levels: Levels, guess: Floats, totals: Floats) -> Floats:
    """Estimate a pair's table, as the other member's levels × those of `levels`, which have these totals."""
    # The sums are of the records. The few rows by which the drawn ones differ from them must not pass for a link.
    (other,) = (each for each in measured.link.members if each is not levels)
    drawn, masses = guess.sum(axis=1), other.shares * totals.sum()
    guess = (guess + TINY) / (guess + TINY).sum(axis=1, keepdims=True) * masses[:, None]
    independent = np.outer(masses, totals) / totals.sum()
    # The guess may be off by all of the true link, or by all of the link that it has itself.
    spread = max(measured.link.strength, np.abs(guess - independent).sum() / totals.sum(), tuning.LEAST_PAIR_SPREAD)
    counts = raked(_denoised(measured, levels, guess, totals, spread) + TINY, totals, masses) * masses[:, None]
    is_empty = _is_empty(counts, independent, measured)
    estimate: Floats = raked(np.where(is_empty, 0, counts) + TINY * ~is_empty, totals, drawn) * drawn[:, None]
    return estimate


def triple_counts(measured: LinkTable, levels: Levels, guess: Floats) -> Floats:
    """Estimate a triple's table, as the other members' combinations × `levels`. Its pairs stay as in `guess`."""
    shape = [*(len(each) for each in measured.link.members if each is not levels), len(levels)]
    spread = max(measured.link.strength, tuning.LEAST_PAIR_SPREAD)
    counts = _denoised(measured, levels, guess, guess.sum(axis=0), spread).reshape(shape) + TINY
    margins = [guess.reshape(shape).sum(axis=axis, keepdims=True) + TINY for axis in range(3)]
    for axis in [0, 1, 2] * 8:
        counts *= margins[axis] / counts.sum(axis=axis, keepdims=True)
    return counts.reshape(guess.shape)


def raked(shares: Floats, totals: Floats, masses: Floats) -> Floats:
    """Rake the shares: scale each level alike in every row, until it reaches its total."""
    factors = np.ones(len(totals))
    for _ in range(RAKING_ROUNDS):
        factors = (totals / (masses / (shares @ factors) @ shares + 1e-9)).clip(1e-9, 1e9)
    return shares * factors / (shares @ factors)[:, None]


def _with_borders_moved(logits: Floats, totals: Floats, masses: Floats, sigma: float) -> Floats:
    """Sharp shares, with each level's logit raised alike at every site until it is near its total, whose noise is σ.

    Raking would take thousands of rounds, since only the sites on a border respond. These are Newton's steps.
    """
    offsets, precisions = np.zeros(len(totals)), max(sigma, 1) ** 2 / np.sqrt(totals + 1) / tuning.BORDER_FREEDOM
    for _ in range(BORDER_STEPS):
        shares = softmax(logits + offsets, axis=1)
        counts = masses @ shares
        hessian = np.diag(counts + precisions) - (shares.T * masses) @ shares
        offsets += np.linalg.solve(hessian, totals - counts - precisions * offsets).clip(-LONGEST_STEP, LONGEST_STEP)
    return np.asarray(softmax(logits + offsets, axis=1))


def _denoised(measured: LinkTable, levels: Levels, guess: Floats, totals: Floats, spread: float) -> Floats:
    """Denoise a table whose columns are `levels`, and whose rows are the combinations of the other members."""
    bases = [*map(_basis, measured.link.members, measured.projections)]
    columns = bases.pop(axis := measured.link.members.index(levels))
    rows = reduce(_product, bases)
    rows = Basis(rows.functions, rows.weights, rows.families, rows.prior_sigmas * spread)
    sums = np.moveaxis(measured.noisy_sums, axis, -1)
    return denoise(guess, totals, rows, columns, sums.reshape(-1, sums.shape[-1]), measured.sigma).counts


def _is_empty(counts: Floats, independent: Floats, measured: LinkTable) -> NDArray[np.bool_]:
    """Find the cells that independence would fill, and whose estimate is far lower and within the noise of none.

    A log-linear estimate never reaches zero, and what it leaves in such cells would be rows that cannot exist.
    """
    pooled = np.prod(
        [
            len(each) / projection.basis.shape[1]
            for each, projection in zip(measured.link.members, measured.projections, strict=True)
        ]
    )
    sigma = measured.sigma / pooled  # of one cell, given that its neighbours are alike
    is_empty: NDArray[np.bool_] = counts < np.minimum(tuning.EMPTY_FRACTION * independent, tuning.EMPTY_SIGMAS * sigma)
    is_empty &= (independent > tuning.EMPTY_EVIDENCE * sigma) | (counts < 0.01 * independent)
    return is_empty


def _misfit(counts: Floats, zones: Zones, measured: LinkTable) -> float:
    """The squared error of the sums that counts by site imply, plus an allowance for misplaced rows."""
    sums = zones.contrast.unit_weights.T @ counts @ measured.projections[0].contrast.unit_weights
    return float(((measured.noisy_sums - sums) ** 2 + (tuning.LOCATION_ERROR * sums) ** 2).sum())


def _basis(levels: Levels, projection: Projection) -> Basis:
    """A variable's basis with its prior: faster cosines are expected to be smaller, and categories alike."""
    count, weights = projection.basis.shape[1], projection.contrast.unit_weights
    if levels.variable.is_ordered:
        return Basis(projection.basis, weights, [1] * count, 1 / np.arange(1, count + 1))
    return Basis(projection.basis, weights, [count], np.ones(1))


def _product(first: Basis, second: Basis) -> Basis:
    """The basis of all products of two variables' functions, with one prior variance."""
    functions, weights = (
        csr_array(kron(*pair)) for pair in ((first.functions, second.functions), (first.weights, second.weights))
    )
    return Basis(functions, weights, [functions.shape[1]], np.ones(1))
