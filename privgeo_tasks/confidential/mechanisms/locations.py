"""Which of a record's locations a mechanism counts: its own point, or another such as the end of a trip."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts, Floats
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.contract import Column
from privgeo_tasks.privacy.measurement import Measurement

Result = TypeVar("Result")
CountPoints = Callable[[Floats, Floats], Sequence[Counts]]  # exact tables, from x and y in metres


def _own_point(records: Records) -> tuple[Floats, Floats]:
    return records.x_m, records.y_m


@dataclass(frozen=True)
class Location:
    """At most one point of each record, with the charges that pay for counting it."""

    prefix: str = ""  # of the names of its charges, measurements and stored questions
    coordinates_m: Callable[[Records], tuple[Floats, Floats]] = _own_point  # each from its own record alone
    columns: Mapping[str, Column] = field(default_factory=dict)  # that `coordinates_m` reads

    def measurement(self, curator: Curator, name: str, sensitivity: float = 1) -> Measurement:
        """Declare a measurement that takes a whole charge, with so many times the sensitivity of a table of counts."""
        name = self.prefix + name
        return Measurement(name, name, 1, sensitivity * curator.count_sensitivity(name))

    def total(self, curator: Curator, count: CountPoints) -> list[Counts]:
        """Return the exact tables that `count` makes of these points, summed over the partitions."""
        return curator.total(partial(self._look_at, count), self.columns)

    def scan(self, curator: Curator, look: Callable[[Floats, Floats], Result]) -> Iterator[Result]:
        """Yield what `look` finds in each partition's points."""
        return curator.scan(partial(self._look_at, look), self.columns)

    def _look_at(self, look: Callable[[Floats, Floats], Result], records: Records) -> Result:
        return look(*self.coordinates_m(records))


OWN = Location()
