"""How strong each link is. One noisy number costs far less than a table, and tells whether the table is worth it."""

import math
from collections.abc import Mapping

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.measurements.tables import Comparison, Oracle, cross
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.links import Link, Members
from privgeo_tasks.synthesis.attributes.places import Places

Candidates = Mapping[Members, float]  # each with its importance
Probe = tuple[Comparison, float]  # with the distance that chance and earlier noise would give, from 0 to 2


def probe_independence(oracle: Oracle, candidates: Candidates, places: Places, size: int) -> list[Link]:
    """Measure how far each candidate's table is from independence."""
    probes = {members: _against_independence(members, places, size) for members in candidates}
    squares = _squared_strengths(oracle, "link strengths", probes, size)
    return [_link(members, squares[members], probes[members], candidates) for members in candidates]


def probe_model(oracle: Oracle, candidates: Candidates, drawn: Mapping[Levels, Cells], size: int) -> list[Link]:
    """Measure how far each candidate's table is from that of rows `drawn` from the model so far.

    A triple is credited only with what its pairs do not explain.
    """
    coarse = {levels: levels.coarse_groups.astype(np.int32).take(cells) for levels, cells in drawn.items()}
    probes = {members: _against_rows(members, coarse, size) for members in candidates}
    squares = _squared_strengths(oracle, "link residuals", probes, size)
    of_pairs = {frozenset(members): max(square, 0) for members, square in squares.items() if len(members) == 2}
    for members in candidates:
        if len(members) == 3:
            squares[members] -= sum(of_pairs.get(frozenset(members) - {each}, 0) for each in members)
    return [_link(members, squares[members], probes[members], candidates) for members in candidates]


def _squared_strengths(oracle: Oracle, name: str, probes: Mapping[Members, Probe], size: int) -> dict[Members, float]:
    """Each noisy distance squared, less what chance explains."""
    if not probes:
        return {}
    comparisons, by_chance = zip(*probes.values(), strict=True)
    portion = float(np.clip(len(probes) * (oracle.sigma / size / tuning.STRENGTH_SIGMA) ** 2, *tuning.PROBE_PORTIONS))
    distances = oracle.compare(name, comparisons, min(portion, oracle.portion_left / 4)).clip(0, 2 * size) / size
    return dict(zip(probes, distances**2 - np.square(by_chance), strict=True))


def _link(members: Members, square: float, probe: Probe, candidates: Candidates) -> Link:
    least = tuning.ASKED_STRENGTH if candidates[members] > 1 else tuning.LEAST_STRENGTH[len(members)] * probe[1]
    return Link(members, math.sqrt(max(square, least**2)), candidates[members])


def _against_independence(members: Members, places: Places, size: int) -> Probe:
    first, second = members[0], members[-1]
    if is_to_place := len(members) == 1:
        row_groups = places.runs(min(tuning.MOST_PROBE_ZONES, size // tuning.PROBE_ZONE_ROWS + 2))
        row_axis, row_shares = places.sites, np.bincount(row_groups, places.masses / size)
    else:
        row_groups = first.coarse_groups
        row_axis, row_shares = first.axis, np.bincount(row_groups, first.shares)
    column_shares = np.bincount(second.coarse_groups, second.shares)
    expected = size * np.outer(row_shares, column_shares).astype(float)
    variances = expected + (size * second.marginal.sigma * row_shares[:, None]) ** 2
    variances += expected * column_shares if is_to_place else (size * first.marginal.sigma * column_shares) ** 2
    groups = (row_groups, second.coarse_groups)
    comparison = Comparison((row_axis, second.axis), groups, np.rint(expected).astype(np.int64))
    return comparison, _by_chance(expected, variances)


def _against_rows(members: Members, coarse: Mapping[Levels, Cells], size: int) -> Probe:
    shape = [int(levels.coarse_groups.max()) + 1 for levels in members]
    counts = cross([coarse[levels] for levels in members], shape)
    expected = counts * (size / counts.sum())
    variances = expected * (1 + size / counts.sum())
    for axis, levels in enumerate(members):
        others = expected.sum(axis=axis, keepdims=True) / size
        variances += (size * levels.marginal.sigma * others) ** 2
    table, groups = zip(*((levels.axis, levels.coarse_groups) for levels in members), strict=True)
    return Comparison(table, groups, np.rint(expected).astype(np.int64)), _by_chance(expected, variances)


def _by_chance(expected: Floats, variances: Floats) -> float:
    """The mean L1 distance from their expectations of counts that have these variances, over their total."""
    return float(np.minimum(np.sqrt(2 / np.pi * variances), 2 * expected).sum() / expected.sum())
