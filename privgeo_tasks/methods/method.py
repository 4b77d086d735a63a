"""What every geometry method must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from privgeo_tasks.contract import Contract
from privgeo_tasks.methods.neighbours import Neighbours

ATTRIBUTES = "The attributes of any one feature."


@dataclass(frozen=True)
class Share:
    """One charge's part of a release's budget."""

    name: str
    stage: str
    mechanism: Literal["laplace", "gaussian"]
    weight: float  # Laplace: its part of ε. Gaussian: its weight in the ρ that the Laplace shares leave.
    delta_weight: float = 0.0  # its weight in the additive δ


@dataclass(frozen=True)
class Words:
    """A method's guarantee, for a reader who knows nothing else."""

    change: str  # between two neighbours, as the subject of "… makes any outcome at most so many times as likely"
    unit: str  # what that means for a person
    hidden: list[str]
    not_hidden: list[str]
    protected: str  # a heading, such as "Each row"
    puzzle: str  # what an attacker would have to guess
    nature: str  # of the released features
    planned: str  # the same, of a release that is yet to be made


@dataclass(frozen=True)
class Method(ABC):
    """One way to protect locations, as applied to one contract. Nothing here has a default."""

    contract: Contract

    stages: ClassVar[Mapping[str, str]]  # the modules in pipeline/stages that do `perturb` and `repair`
    keeps_features: ClassVar[bool]  # whether each feature of the source becomes one of the release
    moves_vertices: ClassVar[bool]  # whether those features' vertices get noise
    scores_locations: ClassVar[bool]  # whether the released locations are compared with the real ones

    @property
    @abstractmethod
    def neighbours(self) -> Neighbours:
        """The relation from which every count's sensitivity follows."""

    @abstractmethod
    def location_shares(self) -> list[Share]:
        """The charges that `perturb` spends."""

    @abstractmethod
    def words(self, geometry_facts: Mapping[str, Any] | None = None) -> Words:
        """The guarantee in plain words. `geometry_facts` are those of a release, and a plan has none."""

    @property
    def has_own_draws(self) -> bool:
        """Whether features are moved with no vertex in common, so that nothing shows which of them met."""
        return self.moves_vertices and self.contract.geometry.topology == "independent"

    def _row_is_no_person(self, row: str) -> str:
        return (
            f"A {row} is one row of the source, not one person. Someone with several rows is protected less: "
            f"with ten, ε is up to {10 * self.contract.privacy.epsilon:g}."
        )
