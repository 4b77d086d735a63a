"""Zones over the released geometry. They are drawn from it alone, so they cost no budget."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.spatial import KDTree

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.measurements.axes import Axis, Bins, Sites, category_variable
from privgeo_tasks.measurements.tables import Contrast
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.known import CodedAreas

MOST_SITES = 1 << 13
MOST_ZONES = 1 << 11
LLOYD_STEPS = 4


@dataclass(frozen=True, eq=False)
class Zones:
    """Overlapping zones, with no edges to show in a release. Patches are runs of sites, quicker to fit on."""

    centres: Floats
    memberships: csr_array  # sites × zones; each row adds up to 1
    patch_means: csr_array  # patches × sites; each row adds up to 1
    patch_of_site: Integers

    @cached_property
    def contrast(self) -> Contrast:
        return Contrast.along(self.memberships)

    @cached_property
    def scales(self) -> tuple[csr_array, list[int]]:
        """Smooth kernels of several widths, as zones × kernels, and how many there are of each width."""
        kernels, count = [eye_array(len(self.centres), format="csr")], len(self.centres) // tuning.COARSENING
        while count > 2:
            kernels.append(_memberships(self.centres, _k_means(self.centres, np.ones(len(self.centres)), count)))
            count //= tuning.COARSENING
        return hstack(kernels, format="csr"), [each.shape[1] for each in kernels]


@dataclass(frozen=True, eq=False)
class Places:
    """The sites of a release, from which zones of any size are made."""

    sites: Axis
    masses: Floats  # the released rows at each site
    centres: Floats
    zone_weights: Floats  # each site's weight when zones are laid out
    most_zones: int
    _zones: dict[int, Zones] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, sample: Records, size: int) -> "Places":
        """Cut the Hilbert curve into sites of about equal mass. `sample` stands for `size` released rows."""
        curve = HilbertCurve.over((sample.x_m.min(), sample.y_m.min(), sample.x_m.max() + 1, sample.y_m.max() + 1))
        keys = np.sort(curve.keys(sample.x_m, sample.y_m))
        distinct = np.flatnonzero(np.diff(keys)) + 1
        count = min(len(keys) // tuning.SITE_ROWS + 1, MOST_SITES)
        starts = distinct[np.diff(distinct * count // len(keys), prepend=0) > 0]
        sites = Sites(curve, (keys[starts - 1] + keys[starts] + 1) // 2)
        site_of_row = sites.cells(sample)
        rows = np.bincount(site_of_row)
        masses = rows.astype(float) * (size / len(sample))
        offsets_m = (sample.x_m - curve.west_m, sample.y_m - curve.south_m)
        centres = np.column_stack([np.bincount(site_of_row, offset) / rows for offset in offsets_m]) / curve.side_m
        # Sparse country gets more zones than its share of the rows, or a few would span all of it.
        stretches = np.diff(sites.cuts, prepend=keys[0], append=keys[-1] + 1)
        zone_weights = rows * (stretches / rows) ** 0.25
        return cls(sites, masses, centres, zone_weights, min(sites.size, len(sample) // tuning.ZONE_ROWS, MOST_ZONES))

    @classmethod
    def of_areas(cls, areas: CodedAreas, sample: Records, size: int) -> "Places":
        """Make each area a site. A row's position within its area tells nothing more."""
        count = len(areas.centres_m)
        curve = HilbertCurve.over((*areas.centres_m.min(axis=0), *areas.centres_m.max(axis=0) + 1))
        order = np.argsort(curve.keys(*areas.centres_m.T), kind="stable")
        sites = Bins(category_variable(areas.name, count), np.arange(1.0, count), np.append(np.argsort(order), 0))
        masses = np.maximum(sites.count(sample) * (size / len(sample)), 1e-3)
        centres = (areas.centres_m[order] - (curve.west_m, curve.south_m)) / curve.side_m
        return cls(sites, masses, centres, masses, min(count, MOST_ZONES))

    @property
    def are_areas(self) -> bool:
        return isinstance(self.sites, Bins)

    def runs(self, count: int) -> Integers:
        """The run of each site, for about `count` runs along the curve."""
        return _runs(self.zone_weights, count)

    def means_by(self, runs: Integers) -> csr_array:
        """The weights, as runs × sites, that average over the rows of each run."""
        weights = self.masses / np.bincount(runs, self.masses)[runs]
        return csr_array((weights, (runs, np.arange(len(runs)))))

    def zones(self, wanted: float) -> Zones:
        """About `wanted` zones. The number is rounded to a power of √2, so that variables share the work."""
        count = max(2, min(round(2 ** (round(2 * np.log2(wanted)) / 2)), self.most_zones))
        if self.are_areas and wanted * tuning.AREAS_PER_ZONE >= self.sites.size:
            each = eye_array(self.sites.size, format="csr")
            return self._zones.setdefault(0, Zones(self.centres, each, each, np.arange(self.sites.size)))
        if count not in self._zones:
            patches = self.runs(count * tuning.PATCHES_PER_ZONE)
            means = self.means_by(patches)
            centres = _k_means(means @ self.centres, np.bincount(patches, self.masses).astype(float), count)
            self._zones[count] = Zones(centres, _memberships(self.centres, centres), means, patches)
        return self._zones[count]


def _runs(zone_weights: Floats, count: int) -> Integers:
    """The run of each item, for about `count` runs of equal weight."""
    steps = ((np.cumsum(zone_weights) - zone_weights / 2) * (count / zone_weights.sum())).astype(np.int64)
    return np.cumsum(np.diff(steps, prepend=steps[0]) > 0)


def _k_means(points: Floats, masses: Floats, count: int) -> Floats:
    """Weighted k-means centres, started from equal runs of the points, which lie along the curve."""

    def centres(groups: Integers) -> Floats:
        totals = np.bincount(groups, masses)
        sums = np.column_stack([np.bincount(groups, masses * axis) for axis in points.T])
        return sums[totals > 0] / totals[totals > 0, None]

    found = centres(_runs(np.ones(len(points)), count))
    for _ in range(LLOYD_STEPS):
        found = centres(KDTree(found).query(points)[1])
    return found


def _memberships(points: Floats, centres: Floats) -> csr_array:
    """Each point's weights on its nearest centres, as points × centres (Franke and Little).

    They fall to zero at the first centre left out, so that they vary without jumps.
    """
    count = min(tuning.ZONES_PER_SITE, len(centres))
    distances, nearest = KDTree(centres).query(points, range(1, min(count + 1, len(centres)) + 1))
    reach = distances[:, -1:] * (1 if len(centres) > count else 1.5) + 1e-12
    relative = distances[:, :count] / reach
    weights = (1 - relative**2) ** 2 / (relative + 0.05) + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(points) + 1) * count
    return csr_array((weights.ravel(), nearest[:, :count].ravel(), starts), shape=(len(points), len(centres)))
