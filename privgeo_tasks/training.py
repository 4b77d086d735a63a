"""Train a model with DP-SGD on a dataset's own budget. Needs the extra privgeo[opacus]."""

from privgeo_tasks.api import read_contract
from privgeo_tasks.confidential.mechanisms.training import Training

__all__ = ["Training", "read_contract"]
