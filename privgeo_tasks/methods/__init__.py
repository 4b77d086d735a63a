"""The geometry methods. Each has one file, with its neighbours, its share of the budget, its stages and its words."""

from privgeo_tasks.contract import Contract
from privgeo_tasks.methods.coded import Coded
from privgeo_tasks.methods.displace import Displace
from privgeo_tasks.methods.method import Method
from privgeo_tasks.methods.public import Public
from privgeo_tasks.methods.synthesize import Synthesize
from privgeo_tasks.methods.trips import SynthesizeTrips

METHODS: dict[str, type[Method]] = {"synthesize": Synthesize, "displace": Displace, "public": Public}


def method_of(contract: Contract) -> Method:
    """The description of a contract's `geometry.method`. A name with no description is an error, never a default."""
    if contract.destination:
        return SynthesizeTrips(contract)
    if contract.source.area:
        return Coded(contract)
    return METHODS[contract.geometry.method](contract)
