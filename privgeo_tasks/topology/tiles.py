"""Cut a layer into overlapping tiles. The cuts depend on the layer alone, so the number of workers changes nothing."""

from dataclasses import dataclass

import numpy as np

from privgeo_tasks.measurements.ragged import Floats, Indices, Mask


@dataclass(frozen=True)
class Tile:
    items: Indices
    """All that a worker must see, in ascending order."""
    is_own: Mask
    """Which of them it answers for. Each item is one tile's own."""

    @property
    def own(self) -> Indices:
        return self.items[self.is_own]


def cut_tiles(bounds: Floats, own: Indices, most_own: int, overlap: float = 0.0) -> list[Tile]:
    """Share out the `own` items. A tile also sees every item whose box comes within `overlap` of its own items' box."""

    def cut(own: Indices, nearby: Indices) -> list[Tile]:
        boxes, others = bounds[own], bounds[nearby]
        low, high = boxes[:, :2].min(axis=0) - overlap, boxes[:, 2:].max(axis=0) + overlap
        west, south, east, north = others.T
        nearby = nearby[(west <= high[0]) & (south <= high[1]) & (east >= low[0]) & (north >= low[1])]
        if len(own) <= most_own:
            return [Tile(nearby, np.isin(nearby, own))]
        axis = int(np.argmax(high - low))
        order = np.argsort(boxes[:, axis] + boxes[:, axis + 2], kind="stable")
        return [tile for half in np.array_split(own[order], 2) for tile in cut(np.sort(half), nearby)]

    return cut(own, np.arange(len(bounds))) if len(own) else []
