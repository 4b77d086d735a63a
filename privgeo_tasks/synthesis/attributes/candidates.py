"""Which links may be measured, and how much the contract cares for each."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from privgeo_tasks.contract import Contract
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.known import Known
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.links import Link, Members

MOST_PAIRS = 1300  # all those of 50 variables
MOST_TRIPLE_CELLS = 1 << 18
MOST_KEPT_CELLS = 1 << 23


@dataclass(frozen=True)
class CandidateLinks:
    """The links that a contract allows, and that no known table holds already. Each comes with its importance."""

    contract: Contract
    known: Known
    given: Sequence[Levels]
    drawn: Sequence[Levels]

    def to_place(self) -> dict[Members, float]:
        return self._weighed((levels,) for levels in self.drawn)

    def pairs(self) -> dict[Members, float]:
        """The pairs that stand closest in the contract, and all that are asked for."""
        variables = [levels for levels in [*self.given, *self.drawn] if levels.variable.column != self._area]
        by_distance = (zip(variables, variables[step:], strict=False) for step in range(1, len(variables)))
        # Links to place stand for those to an area, unless `keep` names it.
        wanted = (
            pair
            for pair in itertools.chain.from_iterable(by_distance)
            if self._is_kept(pair) or pair[0].variable.column not in self.contract.areas
        )
        pairs = self._weighed(wanted).items()
        return {pair: weight for rank, (pair, weight) in enumerate(pairs) if rank < MOST_PAIRS or weight > 1}

    def triples(self, pairs: Sequence[Link], most_sums: float) -> dict[Members, float]:
        """The triples within kept groups, and those that two of the strongest `pairs` span, in up to `most_sums`."""
        variables = [*self.given, *self.drawn]
        strongest = sorted(pairs, key=lambda link: -link.strength * link.importance)[: 4 * len(variables)]
        spanned = sorted(
            (each for each in itertools.combinations(strongest, 2) if len({*each[0].members, *each[1].members}) == 3),
            key=lambda each: -math.prod(link.strength * link.importance for link in each),
        )
        likely = (tuple(sorted({*a.members, *b.members}, key=variables.index)) for a, b in spanned)
        small = dict.fromkeys(triple for triple in likely if _is_small(triple, most_sums))
        chosen = itertools.islice(small, tuning.TRIPLES_PER_VARIABLE * len(self.drawn))
        return self._weighed(itertools.chain(chosen, self._kept_triples(variables)))

    def _kept_triples(self, variables: Sequence[Levels]) -> Iterator[Members]:
        for group in self.contract.keep:
            for triple in itertools.combinations([each for each in variables if each.variable.column in group], 3):
                if len({levels.variable.column for levels in triple}) == 3 and _cells(triple) <= MOST_KEPT_CELLS:
                    yield triple

    @property
    def _area(self) -> str | None:
        return self.known.areas.name if self.known.areas else None

    def _weighed(self, links: Iterable[Members]) -> dict[Members, float]:
        return {members: self._importance(members) for members in links if self._is_open(members)}

    def _names(self, members: Members) -> set[str]:
        """The columns of a link. Place counts as the area that locates the rows, if one does."""
        names = {levels.variable.column for levels in members}
        return names | {self._area} if self._area and len(members) == 1 else names

    def _is_open(self, members: Members) -> bool:
        names = self._names(members)
        if members[-1] in self.given or min(map(len, members)) == 1:
            return False
        if len(names) > 1 and any(names <= set(table.names) for table in self.known.tables):
            return False
        is_one_date = len(names) < len(members) and len(names) == 1
        return is_one_date or names.isdisjoint(self.contract.independent)

    def _is_kept(self, members: Members) -> bool:
        names = self._names(members)
        return len(names) > 1 and any(names <= set(group) for group in self.contract.keep)

    def _importance(self, members: Members) -> float:
        names = self._names(members)
        if len(names) < len(members):
            return 1
        if self._is_kept(members):
            return tuning.KEPT_IMPORTANCE
        return tuning.TARGET_IMPORTANCE[len(members)] if self.contract.target in names else 1


def _is_small(triple: Members, most_sums: float) -> bool:
    sums = math.prod(levels.degrees_of_freedom(tuning.LEAST_COSINES) for levels in triple)
    return sums <= most_sums and _cells(triple) <= MOST_TRIPLE_CELLS


def _cells(members: Members) -> int:
    return math.prod(map(len, members))
