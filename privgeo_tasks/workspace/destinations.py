"""Where a command may write a file that the user names."""

import os
from pathlib import Path

from privgeo_tasks.errors import InputError
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import CERTIFICATE_NAME


def refuse_among_releases(path: Path, home: Home) -> None:
    """Refuse a path at which a file could replace part of a release, or be published with one."""
    # Writing replaces a link and does not follow it, so only the folder is resolved.
    folder = path.parent.resolve()
    kept = [home.releases, home.root / "work", *home.releases.glob("*")]
    is_elsewhere = not folder.is_relative_to(home.root.resolve())
    if (
        any(folder.is_relative_to(place.resolve()) for place in kept)
        or (folder / CERTIFICATE_NAME).exists()
        or (is_elsewhere and "releases" in folder.parts)
    ):
        raise InputError(f"{path} is where releases are kept, and only promotion writes there. Name another folder.")


def is_writable(path: Path) -> bool:
    """Whether a file can be made at `path`."""
    return not path.is_dir() and path.parent.is_dir() and os.access(path.parent, os.W_OK | os.X_OK)
