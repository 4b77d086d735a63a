"""The stored questions of a label: what each stage chose to measure, given the noisy answers before.

Such a choice rests on floats, whose last bits differ between processors. So it is written down before it is
measured, and every later try reads it back. It is a function of the contract and of noisy answers, so it is public.
"""

import hmac
import json
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote

from privgeo_tasks.common import files
from privgeo_tasks.errors import InputError
from privgeo_tasks.measurements.encoding import Codec
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.workspace.job import Job

Value = TypeVar("Value")


def folder_of(job: Job) -> Path:
    """Return the folder of a label's questions. It is no stage's own, so it outlasts a stage that is done again."""
    return job.work / "questions"


class StoredQuestions:
    """One stage's questions. Each is a file of two lines: a signature made with the key, and JSON."""

    def __init__(self, job: Job, stage: str, key: Key) -> None:
        self._job, self._key, self._codec = job, key, Codec()
        self._folder = folder_of(job) / stage
        self._written: list[Path] = []

    def keep(self, name: str, proposed: Value) -> Value:
        """What is stored under `name`, after storing `proposed` if nothing was.

        The first try also works from the file, so that all tries take the same path.
        """
        path = self._folder / f"{quote(name, safe=' ')}.jsonl"
        if not path.exists():
            text = json.dumps(self._codec.encode(proposed), separators=(",", ":")).encode()
            files.write_bytes(path, self._signature(name, text) + b"\n" + text)
            self._written.append(path)
        signature, _, text = path.read_bytes().partition(b"\n")
        if not hmac.compare_digest(signature, self._signature(name, text)):
            raise InputError(
                f"The stored question {path} is damaged. Restore it from a backup. Or delete its folder, and run "
                "again on the kind of processor that began this label. Nothing more was spent."
            )
        try:
            return cast(Value, self._codec.decode(*json.loads(text)))
        except (KeyError, TypeError) as error:
            raise InputError(
                f"The stored question {path} cannot be read: another version of privgeo wrote it, or files beside it "
                "are missing. Use that version, or restore the folder. Nothing more was spent."
            ) from error

    def fingerprint(self, value: Any) -> str:
        """A keyed digest of a value's content."""
        return self._signature("", json.dumps(self._codec.encode(value)[0]).encode()).decode()

    def withdraw(self) -> None:
        """Remove what this try stored."""
        while self._written:
            self._written.pop().unlink(missing_ok=True)

    def _signature(self, name: str, text: bytes) -> bytes:
        context = self._job.dataset, self._job.label, "question", self._folder.name, name, text
        return json.dumps(self._key.derive("fingerprints", *context).hex()).encode()
