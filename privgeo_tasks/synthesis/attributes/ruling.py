"""What a contract's rules change about the attribute model: what it is asked to learn, and what becomes of its rows."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column, Contract, Window
from privgeo_tasks.contract.columns import MAX_CATEGORIES
from privgeo_tasks.errors import InputError
from privgeo_tasks.measurements import domains
from privgeo_tasks.rules import mending
from privgeo_tasks.rules.equations import Equation, equations_of, settle
from privgeo_tasks.rules.rulebook import Rulebook, named_categories
from privgeo_tasks.synthesis.attributes.known import Constraint


@dataclass(frozen=True)
class Ruling:
    """The rules of one release, on columns that all have a domain."""

    columns: Mapping[str, Column]  # as they are released
    book: Rulebook
    equations: Sequence[Equation]

    @classmethod
    def of(cls, contract: Contract, window: Window | None, columns: Mapping[str, Column]) -> "Ruling":
        """Bind the rules to `columns`. Domains that were found with noise give way to what the rules need."""
        columns = dict(columns)
        for name, named in named_categories(contract.rules, contract.columns).items():
            if not contract.columns[name].values:
                # A rule's spelling stands for the others, or the rule would pass over the rows that have those.
                spelled = set(map(str.lower, named))
                found = [value for value in columns[name].values or () if value.lower() not in spelled]
                found = found[: MAX_CATEGORIES - len(named) - 1]
                columns[name] = domains.with_values(columns[name], sorted({*found, *named})).column
        book = Rulebook.of(contract, window, columns)
        try:
            mending.refuse_if_unsatisfiable(book)
        except InputError:
            declared = {name: column for name, column in contract.columns.items() if column.is_ordered}
            book = Rulebook.of(contract, window, columns | declared)
        return cls(columns, book, equations_of(book))

    @property
    def modelled(self) -> dict[str, Column]:
        """The columns for the model to draw: those released, and the durations."""
        return {**self.columns, **dict(each.duration for each in self.equations if each.duration)}

    @property
    def constraints(self) -> list[Constraint]:
        """The rules that the model can take account of while it draws. Equations are settled afterwards."""
        settled = {each.rule for each in self.equations}
        return [Constraint(tuple(rule.columns), rule.holds) for rule in self.book.rules if rule not in settled]

    def for_model(self, contract: Contract) -> Contract:
        """The contract, with no links sought for a computed date: they come with the other date and the duration.

        It keeps its links if they were asked for, if another rule reads it, or if they may decide where it is
        null.
        """
        asked = {contract.target, *(name for group in contract.keep for name in group)}
        uses = Counter(name for rule in self.book.rules for name in rule.columns)
        unlinked = [
            name
            for each in self.equations
            if each.duration and not any(self.columns[name].nullable for name in each.rule.columns)
            for name in each.unknowns
            if uses[name] == 1 and name not in asked
        ]
        return contract.model_copy(update={"independent": (*contract.independent, *unlinked)})

    def expected_distances(self, measured: Mapping[str, float]) -> dict[str, float]:
        """Each released column's expected distance. A computed one carries the noise of what it is computed from."""
        distances = {name: measured.get(name, 1.0) for name in self.columns}
        for each in self.equations:
            noisiest = sorted(measured.get(name, 1.0) for name in each.rule.columns)[-2:]
            distances |= dict.fromkeys(each.unknowns, min(math.hypot(*noisiest), 1.0))
        return distances

    def apply(
        self, drawn: Mapping[str, Floats], measured: Mapping[str, float], rng: np.random.Generator
    ) -> dict[str, Floats]:
        """Turn the model's values into rows that obey every rule. `measured` has each column's expected distance.

        Dates are rearranged only for more than noise, since that would part a short duration from its time of day.
        """
        distances = self.expected_distances(measured)
        slack = {name: distances[name] for each in self.equations if each.duration for name in each.unknowns}
        settled = settle(self.book, self.equations, drawn, slack) if self.equations else drawn
        return mending.obey(self.book, {name: settled[name] for name in self.columns}, rng)
