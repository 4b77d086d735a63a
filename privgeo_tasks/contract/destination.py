"""The second location of a trip, which a contract declares as a column of type `point`."""

from dataclasses import dataclass

from privgeo_tasks.contract.columns import Column


@dataclass(frozen=True)
class Destination:
    """Where each trip ends. Inside privgeo it travels as three numbers: its x and y, and the trip's length."""

    name: str  # of the release's second geometry column, and of the source's if there is no `x` and `y`
    declared: Column

    @property
    def x_name(self) -> str:
        return f"{self.name} x"

    @property
    def y_name(self) -> str:
        return f"{self.name} y"

    @property
    def length_name(self) -> str:
        return f"{self.name} length"

    @property
    def numbers(self) -> dict[str, Column]:
        """The three numbers as columns, by their names in `Records.values`. All are in metres of the working CRS."""
        return dict.fromkeys((self.x_name, self.y_name, self.length_name), Column(type="number"))

    @property
    def source_columns(self) -> list[str]:
        """The columns of the source that hold it: two of coordinates, or one of geometry."""
        return [self.declared.x, self.declared.y] if self.declared.x and self.declared.y else [self.name]

    def reserved_names(self) -> dict[str, str]:
        """The names that no other column may have, each with the reason."""
        return dict.fromkeys([self.name, *self.source_columns, *self.numbers], f"is taken by the point {self.name!r}")
