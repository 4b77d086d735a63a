"""Move records onto the `place_on` layer. Where one goes depends on it alone, so no sensitivity changes."""

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.confidential.ingest.refusals import MAX_LOST_SHARE
from privgeo_tasks.confidential.ingest.tally import FAR_FROM_LAYER, Tally
from privgeo_tasks.contract import Contract
from privgeo_tasks.geo.frame import Frame

SNAPPED = "moved onto the layer"


def snapped(frame: Frame, points_m: Floats, counts: Tally) -> Floats:
    """The layer's nearest site to each position, or the positions themselves if the contract has no layer."""
    if frame.place_on is None:
        return points_m
    sites, distances_m = frame.place_on.nearest(*points_m)
    counts.rows[SNAPPED] += len(sites)
    counts.rows[FAR_FROM_LAYER] += int(np.count_nonzero(distances_m > frame.place_on.reach_m))
    return frame.place_on.xy_m[sites].T.copy()


def causes(contract: Contract, frame: Frame, tally: Tally) -> list[str]:
    """Why the layer seems not to be the one that the records lie on, unless the contract accepts it."""
    is_mistaken = tally.rows[FAR_FROM_LAYER] > MAX_LOST_SHARE * tally.rows[SNAPPED]
    if frame.place_on is None or not is_mistaken or contract.accept.off_layer:
        return []
    return [
        f"place_on: over {MAX_LOST_SHARE:.0%} of the records lie more than {frame.place_on.reach_m:,.0f} m from the "
        "layer, and would pile up on its nearest parts. Give a layer that covers them, check its CRS, or narrow "
        "`extent` to what it covers. If they are meant to be moved so far, write `accept: {off_layer: true}`."
    ]
