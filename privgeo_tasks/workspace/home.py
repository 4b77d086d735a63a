"""Where privgeo keeps its state."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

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
        own = cls.at(folder.expanduser().absolute())
        return cls(
            root=own.root,
            ledger_url=os.environ.get("PRIVGEO_LEDGER_URL") or own.ledger_url,
            key_file=Path(os.environ.get("PRIVGEO_KEY_FILE") or own.key_file).expanduser().absolute(),
        )

    @classmethod
    def at(cls, folder: Path) -> "Home":
        """Return the home whose ledger and key lie in its own folder, whatever the environment says."""
        escaped = str(folder / LEDGER_NAME).replace("%", "%25").replace("?", "%3F")  # a URL gives these a meaning
        return cls(folder, f"sqlite:///{escaped}", folder / "key")

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    @property
    def receipts(self) -> Path:
        """The folder with a file for each account, which names its last charge in the ledger."""
        return self.root / "receipts"


def replicates_folder(data_digest: str) -> Path:
    """Return where a release's replicates are kept: under PRIVGEO_CACHE, or else in the user's cache folder."""
    cache = Path(os.environ.get("PRIVGEO_CACHE") or user_cache_path("privgeo", appauthor=False))
    return cache.expanduser().absolute() / "replicates" / data_digest
