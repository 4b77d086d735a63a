"""A link that the contract asks for is gated on its own."""

import numpy as np
import pytest

from privgeo_tasks.contract.gate import Thresholds
from privgeo_tasks.scores.joint.asked import AskedLinks
from privgeo_tasks.scores.joint.layouts import ScoreLayouts
from privgeo_tasks.scores.results import Scores
from privgeo_tasks.scores.verdict import score_fault
from tests.scores.test_links import layouts_of, table

ROWS = 20_000


def records(seed, has_pair=True, has_triple=True):
    """Four columns are strongly linked. Of the others, `a` follows `b` a little, and `c` the sign of `a` times `d`."""
    rows, (a, b, c, d) = table(ROWS, 4, seed, between=0.8), np.random.default_rng(seed + 9).normal(size=(4, ROWS))
    a += 0.4 * b * has_pair
    rows.values.update(a=a, b=b, c=c + np.sign(a * d) * has_triple, d=d)
    return rows


def fault(released, **asked):
    contract, layouts = layouts_of(released, asked)
    layouts = ScoreLayouts(layouts.bins, [*layouts.each, AskedLinks.of(contract, *layouts.each)])
    tables = zip(layouts.each, layouts.count(records(0)), layouts.count(released), strict=True)
    scores = [each.scores(each.statistic(real, ours), 200, ours, {}) for each, real, ours in tables]
    return score_fault(Scores(ROWS, [], [*scores[0], *scores[1]]), Thresholds())


@pytest.mark.parametrize(
    ("asked", "lost", "subject"),
    [
        ({"keep": [["a", "b"], ["c0", "c1"]]}, {"has_pair": False}, "[a, b]"),
        ({"target": "b"}, {"has_pair": False}, "[b]"),
        ({"keep": [["a", "c", "d"]]}, {"has_triple": False}, "[a, c, d]"),
    ],
)
def test_a_lost_link_blocks_if_it_was_asked_for(asked, lost, subject):
    assert fault(records(1), **asked) is None
    assert subject in fault(records(1, **lost), **asked)
    assert fault(records(1, **lost), keep=[["c0", "c1"]]) is None
