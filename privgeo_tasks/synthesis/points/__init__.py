"""Noisy cells to points: estimate the counts, smooth them over the land, and draw along the curve."""

from privgeo_tasks.synthesis.points.land import Land
from privgeo_tasks.synthesis.points.model import PointModel

__all__ = ["Land", "PointModel"]
