"""Keeps a contract's confidential source from being rehearsed on, or written over."""

import filecmp
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from privgeo_tasks.confidential.ingest.same_records import hold_same_records
from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.extracts import find_files
from privgeo_tasks.contract.layer_files import layer_files
from privgeo_tasks.contract.source import DATE_FIELD
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import DEFAULT_LABEL, Job

ADVICE = (
    "A rehearsal protects nothing, so give it public rows, or leave out --stand-in for mock ones. "
    "`privgeo check` tries the real source."
)


def refuse_as_stand_in(contract: Contract, stand_in: Path) -> None:
    """Refuse a stand-in that has a file of the source, under any name, or an exact copy of one."""
    own = _source_files(contract)
    for file in _files_at(str(stand_in)):
        if any(filecmp.cmp(file, other, shallow=False) for other in own):
            raise InputError(f"{file} is the contract's own source, or a copy of it. {ADVICE}")


def refuse_its_records(contract: Contract, with_stand_in: Contract) -> None:
    """Refuse a stand-in that holds the source's records, of any window, if the source can be read on this machine."""
    every_extract = contract.source.path and DATE_FIELD.sub("*", contract.source.path)
    whole = contract.model_copy(update={"source": contract.source.model_copy(update={"path": every_extract})})
    source, stand_in = (Job(Home.locate(), each, DEFAULT_LABEL, None) for each in (whole, with_stand_in))
    is_zipped, is_same = any(file.suffix.lower() == ".zip" for file in _source_files(contract)), False
    with suppress(PrivgeoError), raw_records.scratch(source) if is_zipped else nullcontext():
        is_same = hold_same_records(source, stand_in)
    if is_same:
        raise InputError(f"{with_stand_in.source.path} holds records of the contract's own source. {ADVICE}")


def refuse_to_replace(contract: Contract, replaced: Sequence[Path]) -> None:
    """Refuse to write over the source or a public layer."""
    public = [contract.boundary, contract.place_on.path if contract.place_on else None]
    public += [area.path for area in contract.areas.values()]
    layers: list[Path | str] = [*_source_files(contract), *filter(None, public)]
    kept = [file for layer in layers for file in layer_files(Path(layer))]
    for path in replaced:
        if any(map(path.samefile, kept)):
            raise InputError(f"{path} is the contract's own source, or one of its layers. Name another file.")


def _source_files(contract: Contract) -> list[Path]:
    """The source's files, of every window, as far as they are on this machine."""
    return _files_at(DATE_FIELD.sub("*", contract.source.path)) if contract.source.path else []


def _files_at(pattern: str) -> list[Path]:
    with suppress(InputError):
        found = find_files(pattern)
        return [file for path in found for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()]
    return []
