"""What a user declares. Importing this package loads no geospatial library."""

from privgeo_tasks.contract.columns import Column
from privgeo_tasks.contract.loading import load_contract, parse_contract
from privgeo_tasks.contract.model import Contract
from privgeo_tasks.contract.windows import Window

__all__ = ["Column", "Contract", "Window", "load_contract", "parse_contract"]
