"""Counts the records that break each rule. The counts are exact, and for the custodian only."""

from functools import partial

import numpy as np

from privgeo_tasks.common import parallel
from privgeo_tasks.confidential.ingest.tally import Tally
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.contract import Contract
from privgeo_tasks.readers.problems import MAX_BAD_SHARE
from privgeo_tasks.rules.rulebook import Rulebook

BREAK_ANY = "break some rule"


def count(contract: Contract, snapshot: Snapshot, tally: Tally) -> None:
    """Tally the records that break each rule, and any, once they are clamped and rounded as the model sees them."""
    if contract.rules:
        count_part = partial(_count_part, Rulebook.of(contract), snapshot)
        for by_rule, any_rule in parallel.each(count_part, range(snapshot.parts)):
            tally.broken_rules.update(by_rule)
            tally.rows[BREAK_ANY] += any_rule


def causes(tally: Tally) -> list[str]:
    """The cause for refusal, if so many records break a rule that the release could not be like them."""
    if tally.rows[BREAK_ANY] <= MAX_BAD_SHARE * tally.kept:
        return []
    ((worst, _),) = tally.broken_rules.most_common(1)
    return [
        f"rules: over {MAX_BAD_SHARE:.0%} of the records break a rule, most often “{worst}”, once their values are "
        "held to `bounds` and `step`. Correct the rule, those keys or the source, or remove the rule."
    ]


def _count_part(book: Rulebook, snapshot: Snapshot, part: int) -> tuple[dict[str, int], int]:
    values = snapshot.values(part, {name: book.columns[name] for name in book.names})
    return book.count_broken(values), int(np.count_nonzero(book.faults(values)))
