"""What a stranger can check of a release, with no key, ledger or source."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks.common import files
from privgeo_tasks.contract import Column, Contract, parse_contract
from privgeo_tasks.contract.model import Geometry
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.projection import parse_crs
from privgeo_tasks.privacy import recomputing
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.release import certificate as certificates
from privgeo_tasks.release.geometry_check import published_geometry_fault
from privgeo_tasks.release.promise import Promise
from privgeo_tasks.release.rules_check import rules_fault
from privgeo_tasks.workspace.job import CERTIFICATE_NAME, DATA_NAME, release_digests


def faults(folder: Path, opacus: bool = False) -> list[str]:
    """All that is wrong with a release's folder: its files, its guarantee, or else its geometry and rules."""
    path = folder / CERTIFICATE_NAME
    try:
        certificate = files.read_json(path)
        if certificate["format"] > certificates.FORMAT:
            return ["certificate: it was written by a newer privgeo."]
        contract = _as_certified(certificate)
        found = [*_file_faults(folder, certificate), *_guarantee_faults(certificate, contract, opacus)]
        return found or list(_data_faults(folder / DATA_NAME, certificate, contract))
    except (OSError, ValueError, KeyError, TypeError, ArithmeticError, InputError, pa.ArrowException) as error:
        return [f"certificate: {path} is missing, or it or the data is damaged ({error})."]


def certified_frame(certificate: dict[str, Any]) -> Frame:
    """The extent and CRS of a release, rebuilt from its certificate. It has no public layers."""
    contract = _as_certified(certificate).model_copy(update={"geometry": Geometry()})
    return Frame.build(contract, parse_crs(certificate["crs"], "crs"))


def _as_certified(certificate: dict[str, Any]) -> Contract:
    """A contract rebuilt from the certificate, with just enough to check the wording and the geometry."""
    claim, terms = certificate["guarantee"], certificate["terms"]
    privacy = terms["privacy"] | {"epsilon": claim["epsilon"], "delta": claim["delta"], "budget": claim["lifetime_cap"]}
    declared = {"dataset": certificate["dataset"], "source": {"path": DATA_NAME}, "extent": certificate["extent"]}
    return parse_contract(declared | {"privacy": privacy, "geometry": terms.get("geometry", {})}, Path())


def _file_faults(folder: Path, certificate: dict[str, Any]) -> Iterator[str]:
    listed, found = certificate["sha256"], release_digests(folder)
    for name in sorted({DATA_NAME, *listed, *found} - {CERTIFICATE_NAME}):
        if name not in found:
            yield f"files: {name} is missing."
        elif name not in listed:
            yield f"files: {name} is not in the certificate."
        elif listed[name] != found[name]:
            yield f"files: {name} does not match its SHA-256."


def _guarantee_faults(certificate: dict[str, Any], contract: Contract, opacus: bool) -> Iterator[str]:
    claim = certificate["guarantee"]
    charges, measurements = [Charge(**charge) for charge in certificate["charges"]], certificate["measurements"]
    if not all(asked["scale"] > 0 and asked["sensitivity"] > 0 and asked["delta"] >= 0 for asked in measurements):
        yield "guarantee: a measurement has no noise."
    elif fault := recomputing.overclaim(charges, measurements, claim["epsilon"], claim["delta"], opacus):
        yield f"guarantee: {fault}"
    promise = Promise.of(contract, certificate["geometry"])
    if claim["statement"] not in (promise.statement, promise.claim):  # the first certificates had the claim alone
        yield "guarantee: its wording does not match its figures."


def _data_faults(path: Path, certificate: dict[str, Any], contract: Contract) -> Iterator[str]:
    if pq.read_metadata(path).num_rows != certificate["rows"]:
        yield "geometry: the number of features is not the certificate's."
    if fault := published_geometry_fault(path, certified_frame(certificate), contract.geometry.topology):
        yield f"geometry: {fault}"
    columns = {name: Column(**keys) for name, keys in certificate["columns"].items()}
    if fault := rules_fault(path, certificate.get("rules", ()), columns):
        yield f"rules: {fault}"
