"""A release's folder, as the source of further runs. Its contract and layers are rebuilt from what it holds."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks import checkpoints
from privgeo_tasks.common import files
from privgeo_tasks.contract import Contract, Window, parse_contract
from privgeo_tasks.contract.model import MIN_EPSILON
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.ledger.receipts import UNREADABLE
from privgeo_tasks.release.boundary import BOUNDARY_NAME
from privgeo_tasks.release.certificate import FORMAT
from privgeo_tasks.release.verification import certified_frame
from privgeo_tasks.reruns import implied_layers
from privgeo_tasks.reruns.throwaway import run_on_public_rows, with_source
from privgeo_tasks.workspace.job import CERTIFICATE_NAME, DATA_NAME, checked_label


@dataclass(frozen=True)
class Published:
    """A release whose data matches its certificate."""

    folder: Path
    certificate: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "Published":
        """Open a release's folder, or refuse one that is no release or has changed."""
        try:
            release = cls(folder, files.read_json(folder / CERTIFICATE_NAME))
            if release.certificate["format"] > FORMAT:
                raise InputError(f"{folder} was written by a newer privgeo. Upgrade this one.")
            for name in (DATA_NAME, *release.layer_files.values()):
                if files.digest_file(folder / name) != release.certificate["sha256"][name]:
                    raise InputError(f"{folder / name} has changed since it was released. Get a fresh copy.")
        except UNREADABLE:
            raise InputError(
                f"{folder} is not a whole release. Name the folder that holds {DATA_NAME} and {CERTIFICATE_NAME}, "
                f"and any {BOUNDARY_NAME}."
            ) from None
        return release

    @property
    def digest(self) -> str:
        return str(self.certificate["sha256"][DATA_NAME])

    @property
    def layer_files(self) -> dict[str, str]:
        """The public layers that the folder holds, by their key in a contract."""
        return {"boundary": BOUNDARY_NAME} if BOUNDARY_NAME in self.certificate["sha256"] else {}

    @property
    def name(self) -> str:
        """The dataset and the label, as they may stand in a file's name."""
        return "-".join(checked_label(self.certificate[key]) for key in ("dataset", "label"))

    @cached_property
    def rows(self) -> pa.Table:
        return pq.read_table(self.folder / DATA_NAME)

    @cached_property
    def frame(self) -> Frame:
        return certified_frame(self.certificate)

    @property
    def window(self) -> Window | None:
        return Window.parse(*self.certificate["window"]) if self.certificate["window"] else None

    @contextmanager
    def as_source(self, rows: pa.Table | None = None, privacy: dict[str, Any] | None = None) -> Iterator[Contract]:
        """Yield the contract that releases these rows again. Other rows or other `privacy` keys may be given."""
        if not len(self.rows):
            raise InputError(f"{self.folder} has no rows, so there is nothing to draw from.")
        with tempfile.TemporaryDirectory() as scratch:
            folder, terms = Path(scratch), self.certificate["terms"]
            declared = self._declared(privacy or {}) | implied_layers.write(terms, self.rows, self.frame, folder)
            declared |= {key: str(self.folder.absolute() / name) for key, name in self.layer_files.items()}
            contract = parse_contract(declared, folder, str(self.folder / CERTIFICATE_NAME))
            yield with_source(contract, self.window, self.rows if rows is None else rows, folder / DATA_NAME)

    def rerun(self, contract: Contract, rng: np.random.Generator) -> pa.Table:
        """Return the rows of one more release, under a contract from `as_source`."""
        try:
            with run_on_public_rows(contract, self.window, rng, last_stage="repair") as job:
                return pq.read_table(checkpoints.DATA.path(job)).cast(self.rows.schema)
        except InputError as refusal:
            raise InputError(f"The stages cannot run again on the rows of {self.folder}. {refusal.message}") from None

    def _declared(self, privacy: dict[str, Any]) -> dict[str, Any]:
        """The contract but for its layers. It accepts every loss, since the release has already been judged."""
        certificate, terms = self.certificate, dict(self.certificate["terms"])
        columns = {name: keys for name, keys in certificate["columns"].items() if name not in terms.get("areas", {})}
        accept = dict.fromkeys(("outside", "off_layer", "repeated_geometry", "likely_block"), True)
        accept_columns = dict.fromkeys(("clamped", "lost"), tuple(columns))
        if destination := terms.pop("destination", None):
            columns[destination] = {"type": "point"}
        privacy = terms["privacy"] | {"epsilon": self._epsilon_without_domains} | privacy
        source = {"path": DATA_NAME, "area": terms.pop("source.area", None)}
        return terms | {
            "source": source,
            "extent": certificate["extent"],
            "columns": columns,
            "privacy": privacy | {"budget": {key: privacy[key] for key in ("epsilon", "delta")}},
            "accept": accept | accept_columns,
        }

    @property
    def _epsilon_without_domains(self) -> float:
        """The release's ε, less what it spent on finding bounds and categories. A rerun is told them."""
        rho = {charge["name"]: charge["amount"] for charge in self.certificate["charges"]}
        kept = rho["attributes"] / (rho["attributes"] + rho["domains"]) if {"attributes", "domains"} <= set(rho) else 1
        return float(max(self.certificate["guarantee"]["epsilon"] * math.sqrt(kept), MIN_EPSILON))
