"""Makes any table obey a rulebook, by the gentlest of three means that works for each row.

1. The row exchanges one value with another row, which leaves every column's distribution as it was.
2. One of its values is replaced.
3. It takes all the values that the rules tie together from a row that obeys them.
"""

from collections.abc import Iterator

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.rules import Among, IsNull, Linear, SameCategory, names_in, tests_in
from privgeo_tasks.errors import InputError
from privgeo_tasks.rules.rulebook import Rulebook, Values, codes_of, excess, recoded, solved

Table = dict[str, Floats]

EXCHANGE_ROUNDS = 48
NEAREST_SHARE = 0.002  # of the rows: how far off a partner is sought in the first round. The last seeks among all.
REPLACEMENT_ROUNDS = 6
DONORS = 16  # the other rows whose value is tried in each round
SEARCH_ROWS = 256
SEARCH_ROUNDS = 60
UNBOUNDED = (0.0, 1000.0)  # where the search starts, for a column with no bounds


def obey(book: Rulebook, values: Values, rng: np.random.Generator) -> Table:
    """Return the table with every row within the book's bounds, on its steps, and true to its rules."""
    table, ruled = dict(values), book.names
    for name, column in book.columns.items():
        if name in ruled or (name in table and column.step):
            table[name] = book.writable(name, table[name])
    for group in book.groups():
        broken = np.flatnonzero(group.faults(table))
        broken = _exchange(group, table, broken, rng)
        for _ in range(REPLACEMENT_ROUNDS):
            broken = _replace(group, table, broken, rng, may_wander=False)
        if len(broken):
            sound = np.flatnonzero(group.faults(table) == 0)
            donors = _rows(group, table, rng.choice(sound, len(broken))) if len(sound) else sound_rows(group)
            for name, column_values in donors.items():
                table[name][broken] = np.resize(column_values, len(broken))
    return table


def refuse_if_unsatisfiable(book: Rulebook) -> None:
    """Raise `InputError` unless a row can be found that obeys every rule. `obey` can then never fail."""
    for group in book.groups():
        sound_rows(group)


def sound_rows(group: Rulebook) -> Table:
    """Some rows that obey the rules, found from the columns' domains alone by a random walk with a fixed seed.

    Nulls pass most tests, so they are a last resort: the walk starts with none.
    """
    rng = np.random.default_rng(0)
    start = _on_equations(group, {name: _any_values(group.columns[name], rng) for name in group.names})
    table = {name: group.writable(name, values) for name, values in start.items()}
    broken = np.flatnonzero(group.faults(table))
    for _ in range(SEARCH_ROUNDS):
        if len(broken) < SEARCH_ROWS:
            return _rows(group, table, np.setdiff1d(np.arange(SEARCH_ROWS), broken))
        broken = _replace(group, table, broken, rng, may_wander=True)
    texts = " together with ".join(f"“{text}”" for text in dict.fromkeys(rule.text for rule in group.rules))
    raise InputError(
        f"rules: no row was found that can satisfy {texts}, within the columns' `bounds`, `step`, `values` and "
        "`nullable`, and within the window if there is one. Correct the rules or those keys. Nothing was spent."
    )


def _any_values(column: Column, rng: np.random.Generator) -> Floats:
    low, high = column.bounds or (UNBOUNDED if column.is_ordered else type_of(column).widest_bounds)
    ends = rng.choice([low, high, *(column.special or ())], SEARCH_ROWS)
    return np.where(rng.random(SEARCH_ROWS) < 1 / 4, ends, rng.uniform(low, high, SEARCH_ROWS))


def _on_equations(group: Rulebook, table: Table) -> Table:
    """Project rows onto all the equations at once, within bounds. Changes to single values seldom solve several."""
    tests = [each for rule in group.rules if isinstance(each := rule.condition, Linear) and each.relation == "=="]
    weights = np.array([[test.weights.get(name, 0) for name in table] for test in tests])
    for _ in range(SEARCH_ROUNDS if len(tests) > 1 else 0):
        moves = np.linalg.lstsq(weights, np.array([excess(test, table) for test in tests]))[0]
        table = {name: group.writable(name, table[name] - move) for name, move in zip(table, moves, strict=True)}
    return table


def _rows(group: Rulebook, table: Values, rows: Indices) -> Table:
    return {name: table[name][rows] for name in group.names}


def _exchange(group: Rulebook, table: Table, broken: Indices, rng: np.random.Generator) -> Indices:
    """Swap values between rows wherever that leaves fewer faults, and return the rows that still have one.

    Partners are sought ever further off: in rank for an ordered column, and otherwise in the table's own order, in
    which near rows are near on the map.
    """
    if not len(broken):
        return broken
    size, faults = len(table[group.names[0]]), group.faults(table)
    by_rank = {
        name: np.argsort(table[name]) if group.columns[name].is_ordered else np.arange(size) for name in group.names
    }
    ranks = {name: np.argsort(order) for name, order in by_rank.items()}
    for reach in np.geomspace(NEAREST_SHARE, 1, EXCHANGE_ROUNDS // 2).tolist() + [1] * (EXCHANGE_ROUNDS // 2):
        for name in group.names:
            places = ranks[name][broken] + np.rint(rng.uniform(-reach, reach, len(broken)) * size).astype(np.intp)
            partners = by_rank[name][np.minimum(np.abs(places), 2 * size - 1 - np.abs(places)).clip(0)]
            ours, theirs = _rows(group, table, broken), _rows(group, table, partners)
            ours[name], theirs[name] = theirs[name], ours[name]
            our_faults, their_faults = group.faults(ours), group.faults(theirs)
            better = np.flatnonzero((our_faults < faults[broken]) & (their_faults <= faults[partners]))
            # No row may be in two swaps at once.
            _, pair_of, uses = np.unique([broken[better], partners[better]], return_inverse=True, return_counts=True)
            better = better[(uses[pair_of].reshape(2, -1) == 1).all(axis=0)]
            rows, partners = broken[better], partners[better]
            table[name][rows], table[name][partners] = ours[name][better], theirs[name][better]
            faults[rows], faults[partners] = our_faults[better], their_faults[better]
            broken = broken[faults[broken] > 0]
        if not len(broken):
            break
    return broken


def _replace(group: Rulebook, table: Table, broken: Indices, rng: np.random.Generator, may_wander: bool) -> Indices:
    """Replace values wherever that leaves fewer faults, and return the rows that still have one.

    With `may_wander`, a change that leaves as many is taken half of the time, so that two can together mend a row.
    """
    for name in rng.permutation(group.names).tolist():
        if not len(broken):
            break
        rows = _rows(group, table, broken)
        local = Rulebook(group.columns, [rule for rule in group.rules if name in rule.columns])
        faults = local.faults(rows)
        for candidate in _candidates(local, name, rows, table[name], rng):
            candidate = group.writable(name, np.broadcast_to(candidate, len(broken)))
            left = local.faults(rows | {name: candidate})
            is_taken = (left < faults) | (may_wander & (left == faults) & (rng.random(len(broken)) < 1 / 2))
            is_taken &= group.columns[name].nullable | ~np.isnan(candidate)
            rows[name], faults = np.where(is_taken, candidate, rows[name]), np.where(is_taken, left, faults)
        table[name][broken] = rows[name]
        broken = broken[group.faults(rows) > 0]
    return broken


def _candidates(local: Rulebook, name: str, rows: Table, pool: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Values to try in one column: other rows' values, the nearest first, and then those at which a test turns."""
    column, size = local.columns[name], len(rows[name])
    donated = rng.choice(pool, (DONORS, size))
    if column.is_ordered:
        donated = np.take_along_axis(donated, np.argsort(np.abs(donated - rows[name]), axis=0), axis=0)
    yield from np.where(np.isnan(donated), rows[name], donated)
    tests = [test for rule in local.rules for test in tests_in(rule.condition) if name in names_in(test)]
    for test in tests:
        match test:
            case IsNull(wanted=True):
                yield np.full(size, np.nan)
            case Among(wanted=True):
                yield rng.choice(codes_of(test, column), size)
            case SameCategory(names, wanted=True):
                other = names[names[0] == name]
                yield recoded(rows[other], local.columns[other], column)
            case Linear(weights, relation=relation):
                edge = solved(test, name, rows)
                edge = np.where(np.isnan(edge), rows[name], edge)
                yield edge
                if relation != "==":
                    unit = column.step or (1 if type_of(column).is_whole else 10.0 ** -rng.integers(9))
                    yield edge + np.sign(weights[name]) * unit
