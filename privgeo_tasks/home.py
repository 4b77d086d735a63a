"""Where privgeo keeps its state."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_data_path


@dataclass(frozen=True)
class Home:
    root: Path
    ledger_url: str = field(repr=False)  # may hold a password
    key_file: Path

    @classmethod
    def locate(cls, root: Path | str | None = None) -> "Home":
        """The default is the user's data folder, so that changing folder never finds a fresh budget."""
        folder = Path(root or os.environ.get("PRIVGEO_HOME") or user_data_path("privgeo", appauthor=False))
        folder = folder.expanduser().absolute()
        return cls(
            root=folder,
            ledger_url=os.environ.get("PRIVGEO_LEDGER_URL") or f"sqlite:///{folder / 'ledger.sqlite'}",
            key_file=Path(os.environ.get("PRIVGEO_KEY_FILE") or folder / "key").expanduser().absolute(),
        )

    @property
    def releases(self) -> Path:
        return self.root / "releases"
