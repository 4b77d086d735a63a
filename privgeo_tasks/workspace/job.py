"""The job: one release to be made, and the folders that belong to it."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from privgeo_tasks.common import files
from privgeo_tasks.common.extras import require_opacus
from privgeo_tasks.contract import Contract, Window, parse_contract
from privgeo_tasks.contract.areas import TABLES_FOLDER
from privgeo_tasks.contract.extracts import Extract, extracts_of
from privgeo_tasks.errors import InputError
from privgeo_tasks.workspace.home import Home

DEFAULT_LABEL = "all"
DATA_NAME = "data.parquet"
CERTIFICATE_NAME = "certificate.json"
INDEX_NAME = "index.json"
LOCK_NAME = ".lock"
WINDOWS_DEVICE = r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?"
FROZEN = "frozen"  # the snapshot, among a label's scratch folders


@dataclass(frozen=True)
class Job:
    """One release to be made: a contract, a label and a window of time, in a home. Every stage is given one.

    The label names the release, and is what the ledger charges. No window means all time.
    """

    home: Home
    contract: Contract
    label: str
    window: Window | None
    opacus: bool = False  # whether the gate has Opacus recompute the guarantee

    def __post_init__(self) -> None:
        if self.opacus:
            require_opacus()

    @classmethod
    def request(
        cls,
        home: Home,
        contract: Contract,
        *,
        label: str | None = None,
        window: Window | None = None,
        all_time: bool = False,
        epsilon: float | None = None,
        pinned: bool = False,
        opacus: bool = False,
    ) -> "Job":
        """Check what a user asks for, and return it as a job.

        `epsilon` lowers the contract's. With `pinned`, a label that has begun keeps its own copy of the contract.
        """
        if window and all_time:
            raise InputError("Give a window or --all-time, not both.")
        if label is None:
            label = window.label(contract.timezone) if window else DEFAULT_LABEL
        checked_label(label)
        if pinned and pinned_file(home, contract.dataset, label).exists():
            # A window that differs from the copy's is refused later, as changed terms.
            copy = cls.load_pinned(home, contract.dataset, label)
            contract, window = copy.contract, window or (None if all_time else copy.window)
        elif contract.time and not (window or all_time):
            raise InputError(
                "This contract has `time`, so give a window with --from and --to. "
                "To release everything at once, which spends from every window's budget, give --all-time."
            )
        job = cls(home, contract, label, window, opacus)
        if not job.has_begun:
            contract.check_window(window)
            if re.fullmatch(WINDOWS_DEVICE, label, re.IGNORECASE):
                raise InputError(f"{label!r} cannot be a label, since Windows allows no folder of that name.")
        if epsilon is None:
            return job
        if pinned and job.has_begun and epsilon != contract.privacy.epsilon:
            raise InputError(
                f"{label!r} began with ε={contract.privacy.epsilon:g}, and keeps it. "
                "Leave ε out, or give a new label, which spends budget again."
            )
        if not epsilon <= contract.privacy.epsilon:
            raise InputError(f"ε is {epsilon:g}, but may be at most the contract's {contract.privacy.epsilon:g}.")
        return job.amended("privacy", epsilon=epsilon)

    @classmethod
    def load_pinned(cls, home: Home, dataset: str, label: str) -> "Job":
        """Return the job of a label that has begun, from its own copy of the contract."""
        path = pinned_file(home, checked_label(dataset), checked_label(label))
        if not path.exists():
            raise InputError(f"{home.root} has no release {label!r} of {dataset!r}. `privgeo ledger` lists them.")
        saved = files.read_json(path)
        window = Window.parse(*saved["window"]) if saved["window"] else None
        return cls(home, parse_contract(saved["contract"], path.parent, name=str(path)), label, window)

    def pin(self) -> None:
        """Save the label's own copy of the contract and the window, which later edits to the file do not reach."""
        saved = {"contract": self.contract.declared(), "window": self.window and self.window.as_text()}
        files.write_json(self.pinned_file, saved)

    def amended(self, section: str, **changes: Any) -> "Job":
        """Return the job with some keys of one section of its contract changed, and checked again."""
        declared = self.contract.declared()
        declared[section] = declared.get(section, {}) | changes
        return replace(self, contract=parse_contract(declared, Path.cwd()))

    def check_settled(self) -> None:
        """Refuse a window whose records may still arrive, since it would be bound and charged without them."""
        if self.contract.time and self.window and self.contract.time.settle > datetime.now(UTC) - self.window.end:
            settles = self.window.end + self.contract.time.settle
            raise InputError(f"Records may still arrive for {self.label!r}. Run it after {settles:%Y-%m-%d %H:%M} UTC.")

    def discard_snapshot(self) -> None:
        """Remove the frozen records. The label's folder stays, since a container may have it mounted."""
        files.remove_folder(self.snapshot / FROZEN)

    def extracts(self) -> list[Extract]:
        """Return the extracts of the source that the window is read from."""
        return extracts_of(self.contract, self.window, or_by_name=self.release.exists())

    def certificate(self) -> dict[str, Any]:
        """Read the promoted release's certificate."""
        return dict(files.read_json(self.release / CERTIFICATE_NAME))

    def exports_left_out(self) -> dict[str, str]:
        """Return why each export that failed is missing from the promoted release."""
        return dict(self.certificate().get("exports_left_out", {}))

    def error_file(self, stage: str) -> Path:
        """Return the confidential file that says why the stage last failed."""
        return self.diagnostics / stage / "error.txt"

    def terms(self) -> dict[str, str]:
        """Return what the label is bound to: a digest for each key, so that a refusal can name what changed."""
        terms: dict[str, Any] = self.contract.terms() | {"window": self.window and self.window.as_text()}
        terms |= {key: value for key, value in self.contract.neighbours().items() if key.startswith("source.")}
        return {key: files.digest_json(value) for key, value in terms.items()}

    @property
    def dataset(self) -> str:
        return self.contract.dataset

    @property
    def windowed_contract(self) -> Contract:
        """The contract to plan and measure by, in which the window bounds the time column. It is never for terms."""
        return self.contract.within(self.window)

    @property
    def pinned_file(self) -> Path:
        return pinned_file(self.home, self.dataset, self.label)

    @property
    def has_begun(self) -> bool:
        """Whether the label has reached its reservation."""
        return self.pinned_file.exists() or self.release.exists()

    @property
    def work(self) -> Path:
        """The folder of checkpoints, with one inside for each stage. They hold only the contract and noisy results."""
        return self._folder("work")

    @property
    def snapshot(self) -> Path:
        """The confidential folder of the frozen records."""
        return self._folder("snapshots")

    @property
    def diagnostics(self) -> Path:
        """The confidential folder of exact counts and tracebacks, with one inside for each stage."""
        return self._folder("diagnostics")

    @property
    def tally_file(self) -> Path:
        return self.diagnostics / "ingest" / "tally.txt"

    @property
    def release(self) -> Path:
        return self.home.releases / self.dataset / self.label

    def _folder(self, kind: str) -> Path:
        return self.home.root / kind / self.dataset / self.label


def release_digests(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of each file of a release, its tables included, by its path within the folder."""
    tables = files.digest_folder(folder / TABLES_FOLDER)
    return files.digest_folder(folder) | {f"{TABLES_FOLDER}/{name}": digest for name, digest in tables.items()}


def checked_label(label: str) -> str:
    """Return the label, or refuse one that cannot safely name a folder."""
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,78}[A-Za-z0-9])?", label) or label.lower() == INDEX_NAME:
        raise InputError(f"{label[:100]!r} cannot be a label. Write up to 80 letters and digits, with . _ - between.")
    return label


def pinned_file(home: Home, dataset: str, label: str) -> Path:
    """Where a label keeps its copy of the contract."""
    return home.root / "work" / dataset / label / "contract.json"
