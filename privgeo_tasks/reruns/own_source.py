"""Keeps a contract's confidential source from being rehearsed on, or written over."""

import filecmp
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.extracts import find_files
from privgeo_tasks.contract.layer_files import layer_files
from privgeo_tasks.contract.source import DATE_FIELD
from privgeo_tasks.errors import InputError


def refuse_as_stand_in(contract: Contract, stand_in: Path) -> None:
    """Refuse a stand-in that has a file of the source, under any name, or an exact copy of one."""
    own = _source_files(contract)
    for file in _files_at(str(stand_in)):
        if any(filecmp.cmp(file, other, shallow=False) for other in own):
            raise InputError(
                f"{file} is the contract's own source, or a copy of it. A rehearsal protects nothing, so give it "
                "public rows, or leave out --stand-in for mock ones. `privgeo check` tries the real source."
            )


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
