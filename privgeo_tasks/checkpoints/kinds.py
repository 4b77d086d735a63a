"""The kinds of checkpoint: a file, a JSON value of a declared type, and partitions of rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray
from pydantic import TypeAdapter

from privgeo_tasks.common import files
from privgeo_tasks.workspace.job import Job

Value = TypeVar("Value")


@dataclass(frozen=True)
class File:
    """A file in the folder of the stage that writes it."""

    written_by: str
    name: str
    read_by: str  # later stages, with spaces between them

    def path(self, job: Job) -> Path:
        return job.work / self.written_by / self.name


@dataclass(frozen=True)
class Json(File, Generic[Value]):
    """A value that is checked against its type when it is read."""

    kind: type[Value]

    def save(self, job: Job, value: Value) -> None:
        files.write_json(self.path(job), self._adapter.dump_python(value, mode="json"))

    def load(self, job: Job) -> Value:
        return self._adapter.validate_python(files.read_json(self.path(job)))

    def load_or(self, job: Job, default: Value) -> Value:
        return self.load(job) if self.path(job).exists() else default

    @cached_property
    def _adapter(self) -> TypeAdapter[Value]:
        return TypeAdapter(self.kind)


@dataclass(frozen=True)
class Partitions(File):
    """Numbered Parquet files of numeric columns. Arrow is loaded late, since `allocate` needs none of it."""

    def paths(self, job: Job) -> list[Path]:
        return sorted(self.path(job).parent.glob(self.name))

    def count_rows(self, job: Job) -> int:
        import pyarrow.parquet as pq

        return sum(pq.read_metadata(path).num_rows for path in self.paths(job))

    def save(self, job: Job, count: int, make: Callable[[int], Mapping[str, NDArray[Any]]]) -> None:
        """Write `make(index)` for each of `count` partitions, on the workers."""
        from privgeo_tasks.common import partitions

        partitions.write_all(self.path(job).parent, count, make)
