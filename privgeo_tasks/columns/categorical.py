"""The types `category` and `boolean`. Each value is held as its code: its place in `values`, or 0 or 1."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from privgeo_tasks.columns.column_type import ColumnType, as_floats, nullable_array
from privgeo_tasks.columns.variables import Part, Variable
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import spellings

if TYPE_CHECKING:
    import pyarrow as pa

LONGEST_LABEL = 80


class Categorical(ColumnType):
    """A column whose values have no order."""

    is_whole = True
    is_quantity = False

    @property
    def widest_bounds(self) -> tuple[float, float]:
        return 0, self.column.category_count - 1

    def variables(self, name: str) -> list[Variable]:
        return [Variable(name, "value", *self.widest_bounds, is_ordered=False, nullable=self.column.nullable)]

    def from_variables(self, parts: Mapping[Part, Floats]) -> Floats:
        return parts["value"]

    def format_value(self, value: float, digits: int = 4) -> str:
        text = self.format_exactly(value)
        return text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 1]}…"


class Category(Categorical):
    """One of a list of texts."""

    plural = "Categories"
    unreadable = "not listed under `values`. Add them, or remove `values` to have them found."

    def read(self, array: "pa.Array", source: Source) -> Floats:
        from privgeo_tasks.readers import values

        return values.by_distinct_value(array, _code_finder(self.column.values or ()))

    def to_arrow(self, values: Floats) -> "pa.Array":
        import pyarrow as pa

        return pa.array(self.column.values or (), pa.string()).take(nullable_array(values, is_whole=True))

    def from_arrow(self, array: "pa.Array") -> Floats:
        import pyarrow as pa
        import pyarrow.compute as pc

        if pa.types.is_dictionary(array.type):
            return as_floats(pa.array(self.from_arrow(array.dictionary)).take(array.indices))
        return as_floats(pc.index_in(array, pa.array(self.column.values, pa.string())))

    def format_exactly(self, value: float) -> str:
        assert self.column.values
        return self.column.values[int(value)]


class Boolean(Categorical):
    """True or false, in any of the usual spellings."""

    plural = "True or false"
    unreadable = "not of type boolean. Check its `type`."

    def read(self, array: "pa.Array", source: Source) -> Floats:
        from privgeo_tasks.readers import values

        missing = set(map(spellings.loosened, source.missing or ()))
        known = {text: code for text, code in spellings.BOOLEANS.items() if text not in missing}
        return values.by_distinct_value(array, lambda text: known.get(spellings.loosened(text)))

    def to_arrow(self, values: Floats) -> "pa.Array":
        return nullable_array(values, is_whole=True).cast("bool")

    def from_arrow(self, array: "pa.Array") -> Floats:
        return as_floats(array)

    def format_exactly(self, value: float) -> str:
        return "true" if value else "false"


def _code_finder(declared: Sequence[str]) -> Callable[[str], int | None]:
    """Return a function that finds a text's place among the declared categories.

    An exact match wins. Failing that, spaces, case and a trailing .0 are overlooked, where that is unambiguous,
    and 2118 is the code 02118 that has lost its zero.
    """
    exact = {value: code for code, value in enumerate(declared)}
    loose = [spellings.loosened(value) for value in declared]
    near = _unique_codes([str(int(value)) if value.isdecimal() else value for value in loose]) | _unique_codes(loose)
    return lambda text: exact.get(text, exact.get(text.strip(), near.get(spellings.loosened(text))))


def _unique_codes(spelled: Sequence[str]) -> dict[str, int]:
    repeats = Counter(spelled)
    return {value: code for code, value in enumerate(spelled) if repeats[value] == 1}
