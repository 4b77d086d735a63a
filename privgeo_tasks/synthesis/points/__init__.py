"""From noisy cells to points: estimate the counts, smooth them over a base measure, and draw along the curve."""

from privgeo_tasks.synthesis.points.model import PointModel

__all__ = ["PointModel"]
