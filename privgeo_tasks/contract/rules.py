"""Reads a rule's text as a condition on columns. The text is parsed with `ast`, and is never run.

Each `not` is moved inward and into the tests, so a condition is only tests joined by `and` and `or`. A test of a
null passes, as in a CHECK constraint of SQL, unless it asks about nulls.
"""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Literal, cast

from privgeo_tasks.contract.columns import EPOCH, LARGEST_NUMBER, TIME_STEPS, Column

MAX_RULES = 100
MAX_CHARACTERS = 2000
MAX_DEPTH = 100

Relation = Literal["==", "!=", ">=", ">"]

_CONSTANT, _DATES = 0, 1  # beside the columns of a sum: its constant, and how many dates it adds up
_ALLOWED = "write comparisons of columns and values, with +, -, and, or, not, in and is None"
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`([^`]*)`""")
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_OPPOSITES: dict[type, type] = {
    ast.Eq: ast.NotEq,
    ast.Lt: ast.GtE,
    ast.Gt: ast.LtE,
    ast.In: ast.NotIn,
    ast.Is: ast.IsNot,
}
_OPPOSITE: dict[type, type] = {**_OPPOSITES, **{second: first for first, second in _OPPOSITES.items()}}
_RELATIONS: dict[type, tuple[int, Relation]] = {
    ast.Eq: (1, "=="),
    ast.NotEq: (1, "!="),
    ast.GtE: (1, ">="),
    ast.Gt: (1, ">"),
    ast.LtE: (-1, ">="),
    ast.Lt: (-1, ">"),
}


@dataclass(frozen=True)
class Linear:
    """The test that a weighted sum of columns, plus a constant, stands in a relation to zero."""

    weights: Mapping[str, float]
    constant: float
    relation: Relation


@dataclass(frozen=True)
class Among:
    """The test that a column is, or is not, one of some categories or numbers."""

    name: str
    values: tuple[str | float, ...]
    wanted: bool


@dataclass(frozen=True)
class SameCategory:
    """The test that two columns have, or do not have, the same text."""

    names: tuple[str, str]
    wanted: bool


@dataclass(frozen=True)
class IsNull:
    """The test that a column is, or is not, null."""

    name: str
    wanted: bool


@dataclass(frozen=True)
class Joined:
    """Conditions of which all must hold, or else at least one."""

    parts: tuple["Condition", ...]
    needs_all: bool


Test = Linear | Among | SameCategory | IsNull
Condition = Test | Joined


def parse_rule(text: str, columns: Mapping[str, Column]) -> Condition:
    """Read one rule, or raise a `ValueError` that quotes it and names its fault."""
    try:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"it is over {MAX_CHARACTERS:,} characters long; split it into several rules")
        reader = _Reader(columns)
        return reader.condition(reader.tree(text), wanted=True)
    except ValueError as fault:
        raise ValueError(f"rules: in “{text if len(text) <= 200 else text[:200] + '…'}”, {fault}") from None


def check_rules(texts: Sequence[str], columns: Mapping[str, Column], independent: Collection[str]) -> None:
    """Raise a `ValueError` for the first rule that cannot be read, or that ties an `independent` column to another."""
    for text in texts:
        names = names_in(parse_rule(text, columns))
        if len(names) > 1 and (tied := [name for name in names if name in independent]):
            raise ValueError(f"rules: “{text}” links {tied[0]!r}, which is listed under `independent`; remove one")


def tests_in(condition: Condition) -> Iterator[Test]:
    """Each test that a condition is made of."""
    if isinstance(condition, Joined):
        for part in condition.parts:
            yield from tests_in(part)
    else:
        yield condition


def names_in(condition: Condition) -> tuple[str, ...]:
    """The columns that a condition reads, in the order written."""
    names: list[str] = []
    for test in tests_in(condition):
        names += (
            test.weights if isinstance(test, Linear) else test.names if isinstance(test, SameCategory) else [test.name]
        )
    return tuple(dict.fromkeys(names))


class _Reader:
    """Turns the syntax tree of one rule into a condition."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns = columns
        self._backquoted: dict[str, str] = {}

    def tree(self, text: str) -> ast.expr:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(_QUOTED.sub(self._as_identifier, text).replace("\n", " ").strip(), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            advice = "write == to compare" if re.search(r"[^=!<>]=[^=]", text) else _ALLOWED
            raise ValueError(f"the syntax is wrong; {advice}. Put a name with spaces in `backquotes`") from None
        level: list[ast.AST] = [tree]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise ValueError(f"terms are nested over {MAX_DEPTH} deep; simplify it")
        return tree

    def _as_identifier(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        identifier = f"_backquoted_{len(self._backquoted)}_"
        self._backquoted[identifier] = match[1]
        return f" {identifier} "

    def condition(self, node: ast.expr, wanted: bool) -> Condition:
        """The condition that `node` is true or, if it is not `wanted`, false."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self.condition(operand, not wanted)
            case ast.BoolOp(operator, parts):
                needs_all = isinstance(operator, ast.And) == wanted
                return Joined(tuple(self.condition(part, wanted) for part in parts), needs_all)
            case ast.Compare(left, operators, others):
                kinds = [type(operator) if wanted else _OPPOSITE[type(operator)] for operator in operators]
                tests = [self._test(kind, *pair) for kind, pair in zip(kinds, pairwise([left, *others]), strict=True)]
                return Joined(tuple(tests), wanted) if len(tests) > 1 else tests[0]
        if (name := self._name(node)) and self._columns[name].type == "boolean":
            return Among(name, (1.0,), wanted)
        raise ValueError(f"{self._shown(node)} is not true or false; {_ALLOWED}")

    def _test(self, operator: type, left: ast.expr, right: ast.expr) -> Condition:
        if operator in (ast.Eq, ast.NotEq) and not self._name(left) and self._name(right):
            left, right = right, left
        name, wanted = self._name(left), operator in (ast.Eq, ast.In, ast.Is)
        if operator in (ast.In, ast.NotIn):
            if not (name and isinstance(right, ast.List | ast.Tuple | ast.Set) and right.elts):
                raise ValueError("write `in` between a column and a list, such as kind in ['house', 'flat']")
            return self._among(name, right.elts, wanted)
        if operator in (ast.Is, ast.IsNot):
            if not (name and isinstance(self._literal(right), bool | None)):
                raise ValueError("write `is` between a column and None; compare other values with ==")
            return self._among(name, [right], wanted)
        if name and operator in (ast.Eq, ast.NotEq):
            if self._literal(right) is not ...:
                return self._among(name, [right], wanted)
            if (other := self._name(right)) and self._columns[name].type == self._columns[other].type == "category":
                if not (self._columns[name].values and self._columns[other].values):
                    raise ValueError(f"{name} is compared with {other}; list the `values` of both")
                return SameCategory((name, other), wanted)
        return self._linear(left, right, *_RELATIONS[operator])

    def _among(self, name: str, nodes: list[ast.expr], wanted: bool) -> Condition:
        values = tuple(self._value(name, node) for node in nodes if self._literal(node) is not None)
        if len(values) == len(nodes):
            return Among(name, values, wanted)
        is_null = IsNull(name, wanted)
        return Joined((is_null, Among(name, values, wanted)), not wanted) if values else is_null

    def _value(self, name: str, node: ast.expr) -> str | float:
        """A literal, as a value of the column."""
        column, literal = self._columns[name], self._literal(node)
        if literal is ...:
            raise ValueError(f"{self._shown(node)} is not a plain value; list only numbers, or texts in quotes")
        if column.type == "category":
            if column.values and str(literal) not in column.values:
                raise ValueError(f"{str(literal)!r} is not among the `values` of {name}")
            return str(literal)
        if column.type in TIME_STEPS and not isinstance(literal, str):
            raise ValueError(f"{name} holds dates; write a date in quotes, such as '2020-01-31'")
        if column.type == "boolean" and literal not in (0, 1):
            raise ValueError(f"{name} is true or false; compare it with True or False")
        return self._number(literal, column.type)

    def _linear(self, left: ast.expr, right: ast.expr, sign: int, relation: Relation) -> Linear:
        named = {name: self._columns[name] for side in (left, right) for n in ast.walk(side) if (name := self._name(n))}
        dated = {name: column for name, column in named.items() if column.type in TIME_STEPS}
        if categories := [name for name, column in named.items() if column.type == "category"]:
            raise ValueError(f"{categories[0]} is a category; compare it with a text in quotes, by ==, != or in")
        if len({column.timezone for column in dated.values() if column.type == "datetime"}) > 1:
            raise ValueError(f"{' and '.join(dated)} are on different clocks; give them the same `timezone`")
        unit = max((column.type for column in dated.values()), default="number")  # datetime, if there is one
        weights = self._sum(ast.BinOp(left, ast.Sub(), right), sign, unit)
        constant, dates = weights.pop(_CONSTANT, 0.0), weights.pop(_DATES, 0.0)
        if dates:
            raise ValueError("a date is compared with a number; write dates in quotes, such as '2020-01-31'")
        if not any(weights.values()):
            raise ValueError("a comparison depends on no column")
        if not all(abs(number) <= LARGEST_NUMBER for number in (constant, *weights.values())):
            raise ValueError(f"keep numbers within ±{LARGEST_NUMBER:.0e}")
        return Linear({cast(str, name): weight for name, weight in weights.items() if weight}, constant, relation)

    def _sum(self, node: ast.expr, factor: float, unit: str) -> dict[str | int, float]:
        """The weight of each column in `factor` times an expression, whose dates are counted in a type's `unit`."""
        if name := self._name(node):
            if step := TIME_STEPS.get(self._columns[name].type):
                return {name: factor * (step / TIME_STEPS[unit]), _DATES: factor}
            return {name: factor}
        if (literal := self._literal(node)) is not ...:
            return {_CONSTANT: factor * self._number(literal, unit), _DATES: factor * isinstance(literal, str)}
        match node:
            case ast.UnaryOp(ast.USub(), operand):
                return self._sum(operand, -factor, unit)
            case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
                first = self._sum(left, factor, unit)
                second = self._sum(right, factor if isinstance(operator, ast.Add) else -factor, unit)
                return {key: first.get(key, 0) + second.get(key, 0) for key in first | second}
            case ast.BinOp(left, ast.Mult(), right) if not any(map(self._name, ast.walk(left))):
                return self._sum(right, factor * self._sum(left, 1, unit)[_CONSTANT], unit)
            case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right):
                if any(map(self._name, ast.walk(right))) or not (number := self._sum(right, 1, unit)[_CONSTANT]):
                    raise ValueError(f"{self._shown(node)} is not allowed; multiply or divide only by a number, not 0")
                return self._sum(left, factor * number if isinstance(operator, ast.Mult) else factor / number, unit)
        raise ValueError(f"{self._shown(node)} is not allowed; {_ALLOWED}")

    def _number(self, literal: object, unit: str) -> float:
        """A number as itself, or a date as a count of the type's `unit`."""
        if isinstance(literal, int | float):
            if abs(literal) > LARGEST_NUMBER:
                raise ValueError(f"keep numbers within ±{LARGEST_NUMBER:.0e}")
            return float(literal)
        if not (isinstance(literal, str) and unit in TIME_STEPS):
            raise ValueError(f"{literal!r} is not a number")
        try:
            return (datetime.fromisoformat(literal) - EPOCH) / TIME_STEPS[unit]
        except (ValueError, TypeError):
            raise ValueError(f"{literal!r} is not a date; write one with no offset, such as '2020-01-31'") from None

    def _name(self, node: ast.AST) -> str | None:
        """The column that a node names, or None if it is no name."""
        if not isinstance(node, ast.Name) or self._literal(node) is not ...:
            return None
        name = self._backquoted.get(node.id, node.id)
        if name not in self._columns:
            raise ValueError(f"{name!r} is not listed under `columns`. If it is a category, put it in quotes")
        return name

    def _literal(self, node: ast.AST) -> object:
        """The plain value that a node is, or `...` if it is none."""
        match node:
            case ast.Constant(str() | int() | float() | None as value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number
            case ast.Name(word) if word not in self._columns:
                return _WORDS.get(word.lower(), ...)
        return ...

    def _shown(self, node: ast.expr) -> str:
        return re.sub(r"_backquoted_\d+_", lambda match: f"`{self._backquoted.get(match[0])}`", ast.unparse(node))
