"""Links of random sign between columns, and to place, as strong as those that the release may have missed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from privgeo_tasks.common.arrays import Floats, Indices, Mask
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.release import contents
from privgeo_tasks.reruns import tuning

Certificate = Mapping[str, Any]


def with_random_links(
    values: Mapping[str, Floats], xy_m: Floats, certificate: Certificate, contract: Contract, rng: np.random.Generator
) -> dict[str, Floats]:
    """Link all columns faintly to one field, and so to each other. Links known to be missing are made strong."""
    linked, columns, field = dict(values), contract.columns, _random_field(xy_m, rng)

    def ranks(name: str) -> Floats:
        return random_ranks(linked[name], columns[name], rng) if name in columns else field

    def link(name: str, pattern: Floats, chosen: Mask) -> None:
        """Exchange the chosen rows' values until they rise with the pattern. The column's distribution stays."""
        rows, exchanged = np.flatnonzero(chosen), linked[name].copy()
        exchanged[rows[np.argsort(pattern[rows])]] = linked[name][rows[np.argsort(ranks(name)[rows])]]
        linked[name] = exchanged

    error, sigma = _pair_score(certificate)
    share = tuning.SHARE_PER_SIGMA * sigma + tuning.SHARE_PER_PAIR_ERROR * max(error - 2 * sigma, 0)
    are_lost = contents.LINKS_LOST in certificate.get("warnings", ())
    chosen = rng.random(len(field)) < (tuning.MOST_SHARE if are_lost else min(share, tuning.MOST_SHARE))
    for name in columns:
        link(name, field, chosen)
    for *pair, variation in certificate.get("unmeasured_links", ()):
        name, other = sorted(rng.permutation(pair).tolist(), key=lambda name: name not in columns)
        if name in columns:
            link(name, ranks(other), rng.random(len(field)) < tuning.SHARE_PER_VARIATION * (variation - sigma))
    for name in contract.independent:
        link(name, sum((ranks(other) for other in columns if other != name), field), np.ones(len(field), bool))
    return linked


def _pair_score(certificate: Certificate) -> tuple[float, float]:
    """The noisy error of the tables of pairs of columns, and its sigma. With one column, its own sigma stands in."""
    for score in certificate["spatial_scores"]:
        if score["statistic"] == "pair_error":
            return score["noisy_distance"], score["sigma"]
    return 0, max((score["sigma"] for score in certificate["scores"]), default=0)


def random_ranks(values: Floats, column: Column, rng: np.random.Generator) -> Floats:
    """Each row's rank, from 0 to 1, with numbers in a random direction and categories in a random order."""
    levels, level = np.unique(values, return_inverse=True)
    return _ranks(level * rng.choice([-1, 1]) if column.is_ordered else rng.permutation(len(levels))[level], rng)


def _random_field(xy_m: Floats, rng: np.random.Generator) -> Floats:
    """Each position's rank, from 0 to 1, in a sum of random waves, both long and short."""
    lengths_m = max(float(xy_m.std(axis=1).max()), 1) * np.array(tuning.WAVE_LENGTHS)
    turns = (rng.normal(0, 1 / length_m, 2) @ xy_m + rng.random() for length_m in lengths_m)
    return _ranks(sum((np.sin(2 * np.pi * each) for each in turns), np.zeros(xy_m.shape[1])), rng)


def _ranks(keys: Floats | Indices, rng: np.random.Generator) -> Floats:
    """Each key's rank, from 0 to 1, with ties broken at random."""
    return np.argsort(np.lexsort((rng.random(len(keys)), keys))) / len(keys)
