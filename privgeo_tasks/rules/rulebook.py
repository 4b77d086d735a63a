"""The rules of a contract, bound to its columns, and the test of rows against them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.common.arrays import Floats, Integers, Mask
from privgeo_tasks.contract import Column, Contract, Window, clocks
from privgeo_tasks.contract.rules import (
    Among,
    Condition,
    IsNull,
    Joined,
    Linear,
    SameCategory,
    names_in,
    parse_rule,
    tests_in,
)

Values = Mapping[str, Floats]  # by column, in the units of `Records`

ROUNDING_ERROR = 2.0**-50  # of a sum of decimals, relative to its terms: 0.1 + 0.2 == 0.3 must hold
ANY_OTHER = "\0"  # stands for the categories that no rule names, until they are found


@dataclass(frozen=True, eq=False)
class Rule:
    """One condition that every row must meet."""

    text: str
    condition: Condition
    columns: Mapping[str, Column]  # those that it reads

    def holds(self, values: Values) -> Mask:
        """Which rows meet the rule."""
        return _holds(self.condition, values, self.columns)


@dataclass(frozen=True)
class Rulebook:
    """Some columns, and the rules on them. A rule of the form `a and b` is held as two, with the same text."""

    columns: Mapping[str, Column]
    rules: Sequence[Rule]

    @classmethod
    def parse(cls, texts: Sequence[str], columns: Mapping[str, Column]) -> "Rulebook":
        """Read rules. A category with no `values` gets those that the rules name, and one for all others."""
        parts = [(text, part) for text in texts for part in _conjuncts(parse_rule(text, columns))]
        columns = dict(columns)
        for name, named in named_categories(texts, columns).items():
            if not columns[name].values:
                columns[name] = columns[name].model_copy(update={"values": (*named, ANY_OTHER)})
        return cls(
            columns, [Rule(text, part, {name: columns[name] for name in names_in(part)}) for text, part in parts]
        )

    @classmethod
    def of(
        cls, contract: Contract, window: Window | None = None, columns: Mapping[str, Column] | None = None
    ) -> "Rulebook":
        """A contract's rules, on its own `columns` unless others are given, with the time column as it is written."""
        book = cls.parse(contract.rules, contract.columns if columns is None else columns)
        if not (name := contract.released_time):
            return book
        written: dict[str, object] = {"timezone": contract.released_timezone(name)}
        if window:
            written["bounds"] = contract.window_bounds(name, window)
        return cls({**book.columns, name: book.columns[name].model_copy(update=written)}, book.rules)

    @property
    def names(self) -> list[str]:
        """The columns that some rule reads."""
        return list(dict.fromkeys(name for rule in self.rules for name in rule.columns))

    def groups(self) -> list["Rulebook"]:
        """The rules, in sets that share no column."""
        groups: list[Rulebook] = []
        for rule in self.rules:
            touched = [group for group in groups if not rule.columns.keys().isdisjoint(group.names)]
            groups = [group for group in groups if group not in touched]
            groups.append(Rulebook(self.columns, [*(each for group in touched for each in group.rules), rule]))
        return groups

    def faults(self, values: Values) -> Integers:
        """How many rules each row breaks."""
        return np.asarray(np.sum([~rule.holds(values) for rule in self.rules], axis=0, dtype=np.int64))

    def count_broken(self, values: Values) -> dict[str, int]:
        """How many rows break each rule, by its text."""
        holds: dict[str, Mask] = {}
        for rule in self.rules:
            holds[rule.text] = rule.holds(values) & holds.get(rule.text, True)
        return {text: int(np.count_nonzero(~each)) for text, each in holds.items()}

    def writable(self, name: str, values: Floats) -> Floats:
        """The nearest values that a release's file gives back unchanged: within bounds, on a step, and on the clock."""
        column = self.columns[name]
        kind = type_of(column)
        values = np.rint(values) if kind.is_whole else values
        if column.type == "datetime" and column.timezone:
            # An hour that the clocks skip or repeat has no one place in the order of times, so take the next.
            first, second = (clocks.to_instants(values, column.timezone, fold) for fold in (0, 1))
            values = values + np.abs(second - first)
        return kind.conform(values) if column.bounds else kind.conform(np.clip(values, *kind.widest_bounds))


def named_categories(texts: Sequence[str], columns: Mapping[str, Column]) -> dict[str, list[str]]:
    """For each category column that rules read, the values that they name."""
    named: dict[str, set[str]] = {}
    for test in (test for text in texts for test in tests_in(parse_rule(text, columns))):
        for name in names_in(test):
            if columns[name].type == "category":
                named.setdefault(name, set()).update(map(str, test.values) if isinstance(test, Among) else ())
    return {name: sorted(values) for name, values in named.items()}


def codes_of(test: Among, column: Column) -> Floats:
    """The values that a test lists, in the units of `Records`."""
    return np.array([column.values.index(str(each)) for each in test.values] if column.values else test.values, float)


def recoded(codes: Floats, source: Column, target: Column) -> Floats:
    """One category column's codes as those of the same texts in another, with -1 for a text that it lacks."""
    places = {text: code for code, text in enumerate(target.values or ())}
    table = np.array([*(places.get(text, -1) for text in source.values or ()), np.nan])
    return table[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def excess(test: Linear, values: Values) -> Floats:
    """The sum that a linear test compares with zero."""
    return np.asarray(sum(weight * values[name] for name, weight in test.weights.items()) + test.constant)


def solved(test: Linear, name: str, values: Values) -> Floats:
    """The values of one column that bring a linear test's sum to zero, as short decimals where they are such."""
    exact = -excess(test, {**values, name: np.zeros(1)}) / test.weights[name]
    short, error = np.round(exact, 8), _rounding_error(test, {**values, name: exact})
    return np.where(np.abs(short - exact) * abs(test.weights[name]) <= error / 2, short, exact) + 0.0


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, Joined) and condition.needs_all:
        for part in condition.parts:
            yield from _conjuncts(part)
    else:
        yield condition


def _holds(condition: Condition, values: Values, columns: Mapping[str, Column]) -> Mask:
    match condition:
        case Joined(parts, needs_all):
            join = np.logical_and if needs_all else np.logical_or
            return reduce(join, (_holds(part, values, columns) for part in parts))
        case IsNull(name, wanted):
            return np.asarray(np.isnan(values[name]) == wanted)
        case Among(name, _, wanted):
            is_listed = np.isin(values[name], codes_of(condition, columns[name]))
            return np.asarray((is_listed == wanted) | np.isnan(values[name]))
        case SameCategory((first, second), wanted):
            difference = recoded(values[first], columns[first], columns[second]) - values[second]
            return np.asarray(((difference == 0) == wanted) | np.isnan(difference))
    total, error = excess(condition, values), _rounding_error(condition, values)
    if condition.relation in ("==", "!="):
        passes = (np.abs(total) <= error) == (condition.relation == "==")
    else:
        passes = total > error if condition.relation == ">" else total >= -error
    return np.asarray(passes | np.isnan(total))


def _rounding_error(test: Linear, values: Values) -> Floats | float:
    """How far from zero floating point may leave a sum that is zero in decimals. Two plain terms compare exactly."""
    if sum(map(abs, test.weights.values())) + bool(test.constant) <= 2 and set(test.weights.values()) <= {1, -1}:
        return 0.0
    size = sum(np.abs(weight * values[name]) for name, weight in test.weights.items()) + abs(test.constant)
    return np.asarray(ROUNDING_ERROR * size)
