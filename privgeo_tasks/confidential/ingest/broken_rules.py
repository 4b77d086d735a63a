"""Counts the records that break each rule. The counts are exact, and for the custodian only."""

from collections import Counter
from functools import partial

from privgeo_tasks.common import parallel
from privgeo_tasks.confidential.ingest.tally import Tally
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.contract import Contract
from privgeo_tasks.readers.problems import MAX_BAD_SHARE
from privgeo_tasks.rules.rulebook import Rulebook


def count(contract: Contract, snapshot: Snapshot) -> Counter[str]:
    """How many records break each rule, once they are clamped and rounded as the model will see them."""
    broken: Counter[str] = Counter()
    if contract.rules:
        for counts in parallel.each(partial(_count_part, Rulebook.of(contract), snapshot), range(snapshot.parts)):
            broken.update(counts)
    return broken


def causes(tally: Tally) -> list[str]:
    """A cause for refusal for each rule that too many records break: the release could not be like them."""
    return [
        f"rules: over {MAX_BAD_SHARE:.0%} of the records break “{text}”, once their values are held to `bounds` and "
        "`step`. Correct the rule, those keys or the source, or remove the rule."
        for text, broken in tally.broken_rules.items()
        if broken > MAX_BAD_SHARE * tally.kept
    ]


def _count_part(book: Rulebook, snapshot: Snapshot, part: int) -> dict[str, int]:
    return book.count_broken(snapshot.values(part, {name: book.columns[name] for name in book.names}))
