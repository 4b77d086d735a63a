"""The Python interface: the same stages and the same ledger as the command."""

import html
import tempfile
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas
import pandas

from privgeo_tasks.common import files
from privgeo_tasks.contract import Contract, Window, parse_contract
from privgeo_tasks.contract.loading import read_declared
from privgeo_tasks.errors import BudgetRefused, GateBlocked, InputError, PrivgeoError
from privgeo_tasks.pipeline import runner
from privgeo_tasks.readers import data_frames
from privgeo_tasks.release import joining, withdrawal
from privgeo_tasks.reruns.intervals import Interval, interval_of
from privgeo_tasks.reruns.published import Published
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import CERTIFICATE_NAME, DATA_NAME, Job

__all__ = [
    "BudgetRefused",
    "GateBlocked",
    "InputError",
    "Interval",
    "PrivgeoError",
    "Release",
    "current",
    "export",
    "release",
    "withdraw",
]

ContractLike = Path | str | Mapping[str, Any]


@dataclass(frozen=True)
class Release:
    """A promoted release. `Release(folder)` opens one that exists."""

    folder: Path

    @cached_property
    def data(self) -> geopandas.GeoDataFrame:
        return geopandas.read_parquet(Path(self.folder, DATA_NAME))

    @cached_property
    def certificate(self) -> dict[str, Any]:
        return dict(files.read_json(Path(self.folder, CERTIFICATE_NAME)))

    @cached_property
    def tables(self) -> dict[str, pandas.DataFrame]:
        """The published tables of counts, by name, such as `tract-sex`. Codes and categories stay text."""
        kinds = {"category": "string", "boolean": "boolean", "integer": "Int64", "number": "float", "date": "string"}
        columns = self.certificate["columns"]
        return {
            Path(table["file"]).stem: pandas.read_csv(
                Path(self.folder, table["file"]),
                dtype={position: kinds[columns[key]["type"]] for position, key in enumerate(table["keys"])},
                keep_default_na=False,
                na_values=[""],
            )
            for table in self.certificate.get("tables", [])
        }

    @property
    def report(self) -> Path:
        return Path(self.folder, "report.html")

    def interval(self, statistic: Callable[[geopandas.GeoDataFrame], Any], level: float = 0.9) -> Interval:
        """Return error bars for any function of the table that gives a number, an array or a Series.

        They say where its value on the real records lies, and spend nothing. The first call makes the replicates.
        """
        return interval_of(Published.open(Path(self.folder)), statistic, level)

    def _repr_html_(self) -> str:
        page = html.escape(self.report.read_text(encoding="utf-8"))
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:42rem;border:0" srcdoc="{page}"></iframe>'


def release(
    data: pandas.DataFrame | None,
    contract: ContractLike,
    *,
    label: str | None = None,
    window: tuple[date | str, date | str] | None = None,
    all_time: bool = False,
    epsilon: float | None = None,
    opacus: bool = False,
) -> Release:
    """Release `data`, or the contract's own source if that is None. The options are those of `privgeo run`."""
    terms = read_contract(contract, data)
    period = window and Window.parse(str(window[0]), str(window[1]), terms.timezone)
    job = Job.request(
        Home.locate(), terms, label=label, window=period, all_time=all_time, epsilon=epsilon, opacus=opacus
    )
    if data is None:
        runner.run(job)
    else:
        with raw_records.scratch(job) as scratch:
            path = scratch / "data.parquet"
            data_frames.write_parquet(data, _needed(data, terms), path)
            runner.run(job.amended("source", path=str(path)))
    for reason in job.exports_left_out().values():
        warnings.warn(reason, stacklevel=2)
    return Release(job.release)


def export(dataset: str, output: Path | str, *, crs: str | None = None) -> Path:
    """Join the dataset's current releases in one file, as `privgeo export` does, and return its path."""
    for note in joining.export(Home.locate(), dataset, Path(output), crs).notes():
        warnings.warn(note, stacklevel=2)
    return Path(output)


def current(dataset: str, *, crs: str | None = None) -> geopandas.GeoDataFrame:
    """Return the dataset's current releases as one table, with each row's label and window."""
    with tempfile.TemporaryDirectory() as scratch:
        return geopandas.read_parquet(export(dataset, Path(scratch, DATA_NAME), crs=crs))


def withdraw(dataset: str, label: str, *, reason: str) -> None:
    """Take a release out of the index and off the disk, for good, as `privgeo withdraw` does."""
    for path in withdrawal.withdraw(Home.locate(), dataset, label, reason):
        warnings.warn(f"{path} was saved beside the release, and was left there.", stacklevel=2)


def read_contract(contract: ContractLike, data: pandas.DataFrame | None = None) -> Contract:
    """Return a checked contract, from a file or a mapping.

    With `data`, the contract's `source` says only how to read it, and may be left out.
    """
    if isinstance(contract, Mapping):
        declared, folder, name = contract, Path.cwd(), "The contract"
    else:
        declared, folder, name = read_declared(Path(contract)), Path(contract).absolute().parent, str(contract)
    if data is not None and isinstance(declared, Mapping):
        source = declared.get("source") or {}
        unused = {"table", "layer"}
        if getattr(data, "active_geometry_name", None):
            unused |= {"x", "y", "geometry", *(["crs"] if data.crs else [])}
        if isinstance(source, Mapping):
            kept = {key: value for key, value in source.items() if key not in unused}
            declared = {**declared, "source": kept | {"path": "data.parquet"}}
    return parse_contract(declared, folder, name)


def _needed(data: pandas.DataFrame, contract: Contract) -> list[int]:
    """Return the positions of the columns that the contract names."""
    person, source = contract.privacy.person, contract.source
    names: list[object] = [
        *contract.columns,
        source.x,
        source.y,
        source.geometry,
        source.area,
        person and person.column,
    ]
    names += [contract.time and contract.time.column, getattr(data, "active_geometry_name", None)]
    names += contract.destination.source_columns if contract.destination else []
    wanted = {str(name).strip().casefold() for name in names if name}
    positions = [position for position, name in enumerate(data.columns) if str(name).strip().casefold() in wanted]
    if (needed := data.columns[positions].map(str)).has_duplicates:
        raise InputError(f"The data has more than one column {needed[needed.duplicated()][0]!r}.")
    return positions
