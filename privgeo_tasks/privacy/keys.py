"""The secret key, and the independent subkeys that come from it."""

import contextlib
import hmac
import os
import re
import secrets
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from privgeo_tasks.errors import InputError
from privgeo_tasks.workspace.home import Home

Purpose = Literal["noise", "fingerprints", "row selection", "sampling"]


@dataclass(frozen=True)
class Key:
    """The home's secret, from which all noise, fingerprints and sampling seeds are derived."""

    secret: bytes = field(repr=False)

    @classmethod
    def load(cls, home: Home) -> "Key":
        """Read the key. The home's own is made on first use, but one that PRIVGEO_KEY_FILE names must exist."""
        path = home.key_file
        try:
            if path.parent == home.root and not path.exists():
                _create(path)
            digits = path.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise InputError(f"Cannot read the key file {path}: {error.strerror}.") from None
        if not re.fullmatch(r"[0-9a-fA-F]{64}", digits):
            raise InputError(f"The key file {path} must hold 64 hex digits. Restore it from your backup.")
        return cls(bytes.fromhex(digits))

    def derive(self, purpose: Purpose, *context: str | bytes) -> bytes:
        """Return HMAC-SHA-256 of the context under the purpose's subkey. Parts carry their length, so none collide."""
        mac = hmac.new(hmac.digest(self.secret, purpose.encode(), "sha256"), digestmod="sha256")
        for part in context:
            data = part.encode() if isinstance(part, str) else part
            mac.update(len(data).to_bytes(8, "big"))
            mac.update(data)
        return mac.digest()


def _create(path: Path) -> None:
    """Write a new key, whole or not at all, and never over one that exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".key")  # mode 0600
    try:
        with os.fdopen(descriptor, "w") as file:
            file.write(secrets.token_hex(32) + "\n")
            file.flush()
            os.fsync(descriptor)
        with contextlib.suppress(FileExistsError):  # of racing processes, the first wins
            os.link(draft, path)
    finally:
        Path(draft).unlink()
