"""Where privgeo keeps its state."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_data_path

LEDGER_NAME = "ledger.sqlite"


@dataclass(frozen=True)
class Home:
    """The folder that holds a user's releases and work, with the address of the ledger and the path of the key."""

    root: Path
    ledger_url: str = field(repr=False)  # may hold a password
    key_file: Path

    @classmethod
    def locate(cls, root: Path | str | None = None) -> "Home":
        """Return the home at `root` or PRIVGEO_HOME, or else in the user's data folder.

        The default is not the current folder, so that changing folder never finds a fresh budget.
        """
        folder = Path(root or os.environ.get("PRIVGEO_HOME") or user_data_path("privgeo", appauthor=False))
        folder = folder.expanduser().absolute()
        escaped = str(folder / LEDGER_NAME).replace("%", "%25").replace("?", "%3F")  # a URL gives these a meaning
        return cls(
            root=folder,
            ledger_url=os.environ.get("PRIVGEO_LEDGER_URL") or f"sqlite:///{escaped}",
            key_file=Path(os.environ.get("PRIVGEO_KEY_FILE") or folder / "key").expanduser().absolute(),
        )

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    @property
    def receipts(self) -> Path:
        """The folder with a file for each account, which names its last charge in the ledger."""
        return self.root / "receipts"
