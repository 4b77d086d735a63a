"""Rules by which one column follows from others: a total from its parts, or an end from a start and a duration.

That column is computed, so it cannot break the rule. Its own distribution is still measured, and the other columns'
values are rearranged among the rows until what is computed has that distribution. No value of theirs is changed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.columns.differences import Difference
from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.contract.columns import TIME_STEPS
from privgeo_tasks.contract.rules import Condition, IsNull, Joined, Linear, names_in
from privgeo_tasks.rules.rulebook import Rule, Rulebook, Values, excess, solved

TRUST_IN_TOTAL = 0.5  # a drawn total and the sum of its drawn parts are two estimates, and count equally
SWEEPS = 100
PATIENCE = 10  # sweeps without a gain, after which the best arrangement so far is taken
MEMORY = 0.7  # the part of a push that outlasts a sweep, so that small ones add up to move a column of few values
CLOSE_ENOUGH = 0.005  # a KS distance
KS_MARKS = 2000
SLOPE_SHARE = 0.05  # a column's spread around a value is taken over this share of the rows on each side


@dataclass(frozen=True)
class Equation:
    """A sum that is zero in every row, and the column that is computed to make it so."""

    rule: Rule
    test: Linear
    unknowns: tuple[str, ...]  # the columns that may be computed: a total alone, or else the parts that are still free
    duration: tuple[str, Difference] | None = None  # a column that is modelled and not released, with its name


def equations_of(book: Rulebook) -> list[Equation]:
    """The book's equations, subtotals first, in an order in which none computes a column that an earlier one reads."""
    tests = {rule: test for rule in book.rules if (test := _unconditional(rule.condition)) and len(test.weights) > 1}
    sums = {rule: test for rule, test in tests.items() if test.relation == "=="}
    parts = {name for test in sums.values() for name in test.weights if name != _total(test)}
    found: list[Equation] = []
    for rule, test in sorted(tests.items(), key=lambda each: (each[0] not in sums, _total(each[1]) not in parts)):
        free = tuple(name for name in test.weights if all(name not in each.test.weights for each in found))
        if free and rule in sums:
            found.append(Equation(rule, test, tuple(name for name in free if name == _total(test)) or free))
        elif free and (equation := _with_duration(book, rule, test, free)):
            found.append(equation)
    return found


def settle(
    book: Rulebook, equations: Sequence[Equation], values: Values, slack: Mapping[str, float]
) -> dict[str, Floats]:
    """Return the table with each equation's widest unknown computed, in rows that have no null or special value in it.

    Rearranging stops early for a column whose distribution is within its `slack`, as a KS distance, of the drawn one.
    """
    table = {name: column.copy() for name, column in values.items()}
    settled: set[str] = set()
    for equation in equations:
        test = equation.test
        special = {name: book.columns[name].special or () for name in equation.rule.columns}
        is_apart = [np.isnan(table[name]) | np.isin(table[name], special.get(name, ())) for name in test.weights]
        if (ordinary := ~np.any(is_apart, axis=0)).any():
            rows = {name: table[name][ordinary] for name in test.weights}
            computed = equation.unknowns[np.argmax([rows[name].std() for name in equation.unknowns])]
            arrangement = _Arrangement(test, computed, rows, settled)
            if not equation.duration:
                arrangement.meet_drawn()
            rows = arrangement.matched(slack.get(computed, 0))
            for name, column in (rows | {computed: solved(test, computed, rows)}).items():
                table[name][ordinary] = column
        settled |= set(test.weights)
    return table


def _total(test: Linear) -> str | None:
    """The first column that stands alone on its side of an equation."""
    signs = [weight > 0 for weight in test.weights.values()]
    return next((name for name, weight in test.weights.items() if signs.count(weight > 0) == 1), None)


def _unconditional(condition: Condition) -> Linear | None:
    """The linear test that a rule comes to. `a is None or a >= b` does, since a null passes the test anyway."""
    parts = condition.parts if isinstance(condition, Joined) else (condition,)
    tests = [part for part in parts if not (isinstance(part, IsNull) and part.wanted)]
    if len(tests) == 1 and isinstance(tests[0], Linear) and len(names_in(condition)) == len(tests[0].weights):
        return tests[0]
    return None


def _with_duration(book: Rulebook, rule: Rule, test: Linear, free: Sequence[str]) -> Equation | None:
    """For a test that one date or time follows another, the equation `end == start + duration`."""
    if test.relation == "!=" or sorted(test.weights.values()) != [-1, 1]:
        return None
    start, end = sorted(test.weights, key=test.weights.__getitem__)
    first, last = book.columns[start], book.columns[end]
    if not (first.type == last.type and first.type in TIME_STEPS and first.bounds and last.bounds):
        return None
    least = float(np.floor(-test.constant) + 1 if test.relation == ">" else np.ceil(-test.constant))
    if least < 0:  # it limits a duration, and does not say which comes first
        return None
    bounds = least, max(last.bounds[1] - first.bounds[0], least + 1)
    name, duration = f"{end} − {start}", Difference(type="integer", bounds=bounds, between=(start, end))
    is_start_wider = np.ptp(first.bounds) > 2 * np.ptp(last.bounds)  # such as a date of birth, before a visit
    computed = start if start in free and (is_start_wider or end not in free) else end
    return Equation(rule, Linear({end: 1, start: -1, name: -1}, 0, "=="), (computed,), (name, duration))


class _Arrangement:
    """The rows of one equation, whose movable columns are permuted so that it nearly holds and ranks change little."""

    def __init__(self, test: Linear, computed: str, rows: dict[str, Floats], fixed: set[str]) -> None:
        self._test, self._computed, self._rows = test, computed, rows
        self._orders = {name: np.argsort(column) for name, column in rows.items() if name not in {computed, *fixed}}
        self._ordered = {name: rows[name][order] for name, order in self._orders.items()}
        self._spreads = {name: (_local_spread(each) * test.weights[name]) ** 2 for name, each in self._ordered.items()}
        self._pushed = dict(rows)

    def meet_drawn(self) -> None:
        """Move the parts some way toward each row's drawn total, which knows of links that they do not."""
        self._push(TRUST_IN_TOTAL * excess(self._test, self._rows))
        self._pushed = dict(self._rows)

    def matched(self, slack: float) -> dict[str, Floats]:
        """The rows, arranged so that the computed column has its drawn distribution, to a KS distance of `slack`.

        Each sweep gives the rows that column's drawn values in the order of their computed ones, and pushes the other
        columns toward them. It is alternating projection.
        """
        wanted, best, least, best_sweep = np.sort(self._rows[self._computed]), dict(self._rows), np.inf, 0
        for sweep in range(SWEEPS):
            found = solved(self._test, self._computed, self._rows)
            order = np.argsort(found)
            if (distance := _ks_distance(found[order], wanted)) < least - CLOSE_ENOUGH / 10:
                best, least, best_sweep = dict(self._rows), distance, sweep
            if least <= max(slack, CLOSE_ENOUGH) or sweep > best_sweep + PATIENCE:
                break
            self._push(excess(self._test, self._rows | {self._computed: _placed(wanted, order)}))
        return best

    def _push(self, excesses: Floats) -> None:
        """Share each row's excess among its columns by their spread, and put their own values back in the new order."""
        shares = {name: _placed(self._spreads[name], order) for name, order in self._orders.items()}
        excesses = excesses / (sum(shares.values()) + 1e-300)
        for name, share in shares.items():
            remembered = MEMORY * (self._pushed[name] - self._rows[name])
            self._pushed[name] = self._rows[name] + remembered - excesses * share / self._test.weights[name]
            self._orders[name] = np.argsort(self._pushed[name])
            self._rows[name] = _placed(self._ordered[name], self._orders[name])


def _placed(ordered: Floats, order: Indices) -> Floats:
    """Sorted values, put in the rows that `order` lists."""
    placed = np.empty(len(order))
    placed[order] = ordered
    return placed


def _local_spread(ordered: Floats) -> Floats:
    """For each of some sorted values, the range of those near it in rank. It is never quite zero."""
    places, reach = np.arange(len(ordered)), max(1, int(SLOPE_SHARE * len(ordered)))
    spread = ordered.take(places + reach, mode="clip") - ordered.take(places - reach, mode="clip")
    return np.asarray(spread + np.median(spread) / 2 + spread.mean() / 8)


def _ks_distance(first: Floats, second: Floats) -> float:
    """The KS distance between two sorted samples of one size."""
    stride = 1 + len(first) // KS_MARKS
    both = np.concatenate([first[::stride], second[::stride]])
    gaps = np.searchsorted(first, both, side="right") - np.searchsorted(second, both, side="right")
    return float(np.abs(gaps).max() / len(first))
