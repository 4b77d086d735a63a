"""Links between variables, or between place and one, and their noisy tables."""

from dataclasses import dataclass

from privgeo_tasks.measurements.tables import NoisySums
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.levels import Levels, Projection
from privgeo_tasks.synthesis.attributes.places import Zones

Members = tuple[Levels, ...]  # two or three variables; or one, for its link to place


@dataclass(frozen=True, eq=False)
class Link:
    """A dependence that could be measured, with its noisy strength."""

    members: Members
    strength: float  # the L1 distance of its table from what the model implied, from 0 to 2
    importance: float  # 1, or more if the contract asks for it

    @property
    def is_to_place(self) -> bool:
        return len(self.members) == 1

    @property
    def is_decided(self) -> bool:
        """Whether this is the link of a category that place all but decides, as it does a district."""
        levels = self.members[0]
        least = max(tuning.DECIDED_STRENGTH * 2 * float(1 - levels.shares @ levels.shares), tuning.LEAST_DECIDED)
        return self.is_to_place and not levels.variable.is_ordered and self.strength > least

    @property
    def is_asked_for(self) -> bool:
        return self.importance > 1


@dataclass(frozen=True)
class LinkTable(NoisySums):
    """The noisy sums of one link."""

    link: Link
    zones: Zones | None  # the first axis of a link to place
    projections: tuple[Projection, ...]  # one axis for each member
    portion: float  # of the charge, spent on it so far
