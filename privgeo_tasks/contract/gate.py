"""What the gate demands of a release."""

from typing import Annotated

from pydantic import Field

from privgeo_tasks.contract.base import Section


class Gate(Section):
    """Thresholds for promotion. Each is widened by the noise that is expected. Changing one costs no budget."""

    max_ks: Annotated[float, Field(ge=0, lt=1)] = 0.05
    """The largest KS distance (total variation for categories) between a released column and the real one."""
