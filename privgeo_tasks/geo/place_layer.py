"""The contract's `place_on` layer, as the sites at which records are counted and points are released."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from privgeo_tasks.common import files
from privgeo_tasks.common.arrays import Floats, Integers, Mask
from privgeo_tasks.geo.projection import OFF_THE_MAP_M

if TYPE_CHECKING:
    from scipy.spatial import KDTree

TOLERANCE_M = 0.01  # far more than a position moves on its way through another CRS
FAR_M = 100.0  # more than the usual error of a geocoder or a satellite fix, and the depth of most plots
FAR_SPACINGS = 2  # of the usual distance between sites, for a layer as sparse as stations
SPACING_SAMPLE = 1000

_INDEX_LOCK = threading.Lock()
_latest_index: dict[str, "KDTree"] = {}


@dataclass(frozen=True, eq=False)
class PlaceLayer:
    """Distinct sites on a public layer, inside the territory, in the order of the frame's Hilbert curve."""

    digest: str  # of the layer as it was read
    sites_digest: str
    xy_m: Floats  # a row for each site
    keys: Integers
    masses: Floats  # the weighted number, length or area that each stands for
    is_junction: Mask

    def __len__(self) -> int:
        return len(self.keys)

    def nearest(self, x_m: Floats, y_m: Floats) -> tuple[Integers, Floats]:
        """Each position's nearest site, and its distance. No position has a say in another's answer."""
        xy_m = np.column_stack([x_m, y_m])
        order = np.argsort(np.floor(x_m / FAR_M) * 1e7 + y_m)  # neighbours in turn find the index in the cache
        sites, distances_m = np.empty(len(order), np.int64), np.empty(len(order))
        distances_m[order], sites[order] = self._index().query(xy_m[order])
        return sites, distances_m

    def holds_m(self, x_m: Floats, y_m: Floats) -> Mask:
        """Which positions are at a site. NaN and infinity are not."""
        return self._sites_at(x_m, y_m) < len(self)

    def restored_m(self, points_m: Floats) -> Floats:
        """A row of x and a row of y, with each position that is at a site put back on it exactly.

        The way through the release's CRS moves a point by a millimetre, and a score's cut could then part it from
        the records at the same site.
        """
        sites = self._sites_at(*points_m)
        return np.where(sites < len(self), self.xy_m.take(sites, axis=0, mode="clip").T, points_m)

    @property
    def reach_m(self) -> float:
        """The distance beyond which a record is far from the layer."""
        gaps_m = self._index().query(self.xy_m[:: 1 + len(self) // SPACING_SAMPLE], k=2)[0][:, 1]
        return max(FAR_M, FAR_SPACINGS * float(np.median(np.nan_to_num(gaps_m, posinf=0))))

    def save(self, path: Path) -> None:
        with files.atomic(path) as draft, draft.open("wb") as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "PlaceLayer":
        with np.load(path) as stored:
            return cls(**{name: array if array.ndim else array.item() for name, array in stored.items()})

    def _sites_at(self, x_m: Floats, y_m: Floats) -> Integers:
        """The site at each position, or the number of sites where there is none."""
        xy_m = np.nan_to_num(np.column_stack([x_m, y_m]), nan=OFF_THE_MAP_M, posinf=OFF_THE_MAP_M, neginf=OFF_THE_MAP_M)
        return np.asarray(self._index().query(xy_m, distance_upper_bound=TOLERANCE_M)[1])

    def _index(self) -> "KDTree":
        """The sites' k-d tree. A process builds it once, for all its threads and every copy of the layer."""
        from scipy.spatial import KDTree

        with _INDEX_LOCK:
            if self.sites_digest not in _latest_index:
                _latest_index.clear()
                _latest_index[self.sites_digest] = KDTree(self.xy_m, balanced_tree=False)
            return _latest_index[self.sites_digest]
