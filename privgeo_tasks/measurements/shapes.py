"""A layer as distinct vertices and the structure that joins them: all that `displace` and `public` let out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.common.ragged import run_of_each
from privgeo_tasks.geo.structure import POINTS, POLYGONS, Structure


@dataclass(frozen=True)
class NoisyShapes:
    """The released vertices of a layer, their noise, and the structure that joins them."""

    structure: Structure
    xy_m: Floats
    """One row for each distinct vertex, in the working CRS."""
    sigma_m: Floats
    """The standard deviation of each vertex's noise along each axis: zero where geometry is public."""
    public_xy: Floats | None = None
    """Where geometry is public, the vertices as the source has them, so that no round trip moves them."""

    @cached_property
    def places(self) -> dict[str, Floats]:
        """What the attribute model knows of each feature's geometry, named as in `Records`."""
        x_m, y_m = self.centres_m().T
        return {"x_m": x_m, "y_m": y_m} | ({} if self.structure.dimension == POINTS else {"size": self.sizes()})

    def centres_m(self) -> Floats:
        """The mean of each feature's vertices."""
        return np.column_stack([self.structure.feature_means(axis) for axis in self.xy_m.T])

    def sizes(self) -> Floats:
        """Each line's length in metres, or each polygon's area in square metres."""
        structure = self.structure
        starts, ends = structure.steps()
        path_of = run_of_each(structure.path_offsets)[starts]
        points = self.xy_m.view(np.complex128).ravel()[structure.vertex_ids]
        along = points[ends] - points[starts]
        if structure.dimension == POLYGONS:
            from_first = points[starts] - points[structure.path_offsets[path_of]]
            of_path = -np.abs(np.bincount(path_of, (from_first.conj() * along).imag)) / 2
            of_path[structure.part_offsets[:-1]] *= -1  # shells add, and holes take away
        else:
            of_path = np.bincount(path_of, np.abs(along)).astype(np.float64)
        return np.maximum(np.add.reduceat(of_path, structure.part_offsets[structure.feature_offsets[:-1]]), 0)
