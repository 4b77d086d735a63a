"""The one door to the records. It opens only on a committed charge, and gives noise only for a recorded measurement."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common import parallel, partitions
from privgeo_tasks.common.arrays import Counts, Floats
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.contract import Column
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements import cpu_record
from privgeo_tasks.measurements.questions import StoredQuestions
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.privacy.measurement import Measurement, count_sensitivity
from privgeo_tasks.privacy.noise import Noise
from privgeo_tasks.workspace.job import Job

Result = TypeVar("Result")


@dataclass(frozen=True)
class Question:
    """An exact answer on its way to being made noisy, with the measurement that declares its cost."""

    measurement: Measurement
    exact: NDArray[Any]  # all that the noisy answer depends on; between neighbours, it moves by the sensitivity
    parameters: str | bytes = b""  # all else that says what was asked, such as bin edges


class UnrepeatableError(InputError):
    """A stage would measure something other than what its label has paid for."""


class Curator:
    """The trusted curator: one stage's only access to its label's records, and its only source of noise.

    Making one commits the stage's charges. A mechanism then gets exact figures from `total` or `scan`, and makes
    them public through `answer` or `noise`, which first record each measurement in the ledger.
    """

    def __init__(self, job: Job, ledger: Ledger, stage: str) -> None:
        self.job, self.contract = job, job.windowed_contract
        self._ledger, self._stage = ledger, stage
        self._key = Key.load(job.home)
        self._snapshot = Snapshot.open(job, self._key)
        self.charges = {charge.name: charge for charge in ledger.charge(job, stage, self._snapshot.fingerprints)}
        self._questions = StoredQuestions(job, stage, self._key)
        booking = ledger.booking(job)
        measured = booking.measurements if booking else []
        self._paid = {earlier["name"] for earlier in measured if earlier["charge"] in self.charges}
        self._to_repeat = set(self._paid)
        if not (booking and stage in booking.outputs):
            cpu_record.write(job, stage)

    def choose(self, name: str, proposed: Result, about: str = "") -> Result:
        """Return the question that the label first proposed under this name. Ask that one, and read the answer by it.

        Pass every adaptive choice through here before it is measured, so that a retry on any processor asks the
        same. It is stored, so it must be public. `about` is a digest of the rows that it describes, if any.
        """
        first_about, chosen = self._questions.keep(name, (about, proposed))
        is_outdated = first_about != about and len(set(map(self._questions.fingerprint, (chosen, proposed)))) > 1
        if is_outdated and not self._ledger.read_only:
            raise InputError(
                f"The rows of {self.job.label!r} were made again, and are not those that its {name} were measured on. "
                "Delete its `perturb` folder, and run it on the processor and the version of privgeo that began it. "
                "Nothing more was spent."
            )
        return chosen

    def choose_once(self, name: str, proposed: Result) -> Result:
        """Do as `choose`, and bind the label to the choice in the ledger, so that it holds even if the file is lost.

        This is for a rule that reads noise already drawn, of which a second rule would show more.
        """
        chosen = self.choose(name, proposed)
        fingerprints = {f"question {name}": self._questions.fingerprint(chosen)}
        self._check_repeated(fingerprints)
        if not self._ledger.read_only:
            self._ledger.charge(self.job, self._stage, fingerprints)
        return chosen

    def count_sensitivity(self, charge: str) -> float:
        """Return the sensitivity of a table of counts, in the norm that the named charge's noise needs."""
        return count_sensitivity(self.contract, self.charges[charge])

    def scale(self, measurement: Measurement) -> float:
        """Return the scale of a measurement's noise, λ or σ. It is public."""
        return measurement.scale(self.charges[measurement.charge])

    def seed(self, purpose: str) -> int:
        """Return a seed for sampling from a fitted model. It does not depend on the records."""
        return int.from_bytes(self._key.derive("sampling", self.job.dataset, self.job.label, purpose))

    def scan(self, look: Callable[[Records], Result], columns: Mapping[str, Column]) -> Iterator[Result]:
        """Yield what `look` finds in each partition, with the given columns held to their domains."""
        return parallel.each(partial(_look_at, self._snapshot, look, columns), range(self._snapshot.parts))

    def count_texts(self, column: str) -> tuple[pa.Array, Counts]:
        """The distinct texts of a category column with no declared values, sorted, and the exact count of each."""
        return self._snapshot.count_texts(column)

    def whole_table(self) -> pa.Table:
        """Return every record at once, with its stored geometry."""
        return pa.concat_tables(map(partitions.read_table, self._snapshot.paths))

    def for_stage(self, stage: str) -> "Curator":
        """The curator of an earlier stage, through which its noise can be drawn again at no cost."""
        return Curator(self.job, self._ledger, stage)

    def keep_places(self, places: Mapping[str, Floats]) -> None:
        """Keep the public place of each record, by its snapshot's row, for as long as the snapshot is kept."""
        self._snapshot.keep_places(places)

    def with_places(self, find_again: Callable[[], Mapping[str, Floats]]) -> "Curator":
        """A curator of the same stage, to whom each record lies at its kept place, or else at the one found again."""
        placed = copy(self)
        placed._snapshot = replace(self._snapshot, places=self._snapshot.kept_places() or find_again())
        return placed

    def total(self, count: Callable[[Records], Sequence[Counts]], columns: Mapping[str, Column]) -> list[Counts]:
        """Return the exact tables that `count` makes, summed over partitions, so that noise is drawn once."""
        parts = self.scan(count, columns)
        totals = [np.array(table, np.int64) for table in next(parts)]
        for tables in parts:
            for total, table in zip(totals, tables, strict=True):
                total += table
        return totals

    def answer(self, questions: Sequence[Question]) -> list[Counts]:
        """Return each question's exact integers, plus independent noise in every cell."""
        return [
            question.exact.astype(np.int64, casting="safe")
            + noise.at(np.arange(question.exact.size)).reshape(question.exact.shape)
            for question, noise in zip(questions, self.noise(questions), strict=True)
        ]

    def noise(self, questions: Sequence[Question]) -> list[Noise]:
        """Record the measurements, and return each one's noise, for a mechanism that adds it itself.

        A retry gets the same noise; any other input never does.
        """
        if len({question.measurement.name for question in questions}) < len(questions):
            raise ValueError("Two measurements share a name.")
        contexts = {question.measurement: self._context(question) for question in questions}
        fingerprints = {asked: self._key.derive("fingerprints", *context).hex() for asked, context in contexts.items()}
        by_name = {asked.name: fingerprint for asked, fingerprint in fingerprints.items()}
        if self._to_repeat:  # nothing new is measured until this try has proved to be the same as the last
            if by_name.keys() - self._paid:
                raise self._refusal()
            self._check_repeated({f"measurement {name}": fingerprint for name, fingerprint in by_name.items()})
            self._to_repeat -= by_name.keys()
        self._ledger.admit(self.job, fingerprints)
        return [
            Noise(self._key.derive("noise", *context), self.charges[asked.charge].mechanism, self.scale(asked))
            for asked, context in contexts.items()
        ]

    def _check_repeated(self, fingerprints: Mapping[str, str]) -> None:
        try:
            self._ledger.check_fingerprints(self.job, fingerprints)
        except InputError as error:
            raise self._refusal() from error

    def _refusal(self) -> UnrepeatableError:
        """Withdraw this try's questions, so that what began the label can still finish it, and return the error."""
        self._questions.withdraw()
        return UnrepeatableError(
            f"`{self._stage}` cannot repeat the measurements that {self.job.label!r} has paid for: another version of "
            "privgeo or of a library made them, or another processor did and their questions are not stored. Nothing "
            "more was spent. Use the version and the kind of processor that began the label, or give a new --label, "
            "which spends budget again."
        )

    def _context(self, question: Question) -> list[str | bytes]:
        """Return all that a measurement's noise is derived from: the label, its records and the exact question."""
        exact, measurement = np.ascontiguousarray(question.exact), question.measurement
        declaration = [asdict(measurement), asdict(self.charges[measurement.charge]), exact.dtype.str, exact.shape]
        return [
            self.job.dataset,
            self.job.label,
            self._snapshot.fingerprints["records"],
            json.dumps(declaration),
            question.parameters,
            hashlib.sha256(exact.reshape(-1).view(np.uint8).data).digest(),
        ]


def _look_at(snapshot: Snapshot, look: Callable[[Records], Result], columns: Mapping[str, Column], part: int) -> Result:
    return look(snapshot.records(part, columns))
