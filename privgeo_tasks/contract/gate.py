"""What the gate demands of a release."""

from typing import Annotated

from pydantic import Field

from privgeo_tasks.contract.base import Section


class Gate(Section):
    """Thresholds for promotion. Each is widened by the noise that is expected. Changing one costs no budget."""

    max_ks: Annotated[float, Field(ge=0, lt=1)] = 0.05
    """The largest Kolmogorov-Smirnov (KS) distance, or total variation, between a released column and the real one."""
    require_links: bool = True
    """Whether to block a release that has surely lost most of the dependence between columns, or on place."""
    max_wasserstein_m: Annotated[float, Field(ge=0)] | None = None
    """The largest sliced Wasserstein distance, in metres, between the released points and the real ones."""
    max_moran_error: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The largest change in Moran's I, of counts and of each ordered column."""
    max_pair_error: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The largest mean total variation distance over pairs of columns."""

    def spatial_thresholds(self) -> dict[str, float]:
        """Return the optional thresholds that are set, by the name of their statistic."""
        limits = self.model_dump(include={"max_wasserstein_m", "max_moran_error", "max_pair_error"}, exclude_none=True)
        return {key.removeprefix("max_"): limit for key, limit in limits.items()}


class Thresholds(Gate):
    """All that one judgement went by, as the ledger records it: the contract's `gate`, and its `accept.lost`."""

    lost: tuple[str, ...] = ()
