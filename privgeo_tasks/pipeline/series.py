"""Releases the windows of a backfill in order, and small ones side by side, each in a process of its own.

The processes take strict turns to write to the ledger. Otherwise the order of its entries, which is public, would show
how long each step took, and that depends on the records.
"""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import takewhile
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any

from privgeo_tasks.confidential.ingest import shared_reading
from privgeo_tasks.errors import PrivgeoError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import runner
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job
from privgeo_tasks.workspace.stages import STAGES

WINDOWS_AT_ONCE = 2  # on every machine, since certificates name their place in the ledger
FEWEST_WINDOWS = 6  # fewer would not repay the start of a process
MOST_ROWS = 100_000  # of a window that is small. Larger ones keep threads busy, and need the memory
READY, GO, WRITTEN = "ready", "go", "written"  # the messages of one turn at the ledger


@dataclass
class Outcome:
    """The stages that a window reached in another process, and the error that stopped it, if any."""

    stages: list[str] = field(default_factory=list)
    error: PrivgeoError | None = None


class Series:
    """The windows of one contract. `run` each in order: some will then have been released beside an earlier one."""

    def __init__(self, jobs: Sequence[Job], ledger: Ledger, lanes: Sequence["_Lane"]) -> None:
        self.ran_ahead: dict[str, Outcome | None] = {}  # by label; None if its process gave up or died
        self._jobs, self._positions = jobs, {job.label: position for position, job in enumerate(jobs)}
        self._ledger, self._lanes = ledger, lanes
        self._busy: dict[_Lane, Job] = {}
        self._writing: _Lane | None = None
        self._are_small = False
        ledger.turn = self._turn

    def run(self, job: Job, on_stage: Callable[[str], None]) -> None:
        """Do as `runner.run` does. For a window that ran ahead, only tell its stages and raise its error."""
        if outcome := self.ran_ahead.get(job.label):
            for stage in outcome.stages:
                on_stage(stage)
            error = outcome.error
        else:
            error = self._run_here(job, on_stage)
        if error:
            raise error
        self._are_small = job.certificate()["rows"] <= MOST_ROWS  # a public count, since it decides the ledger's order

    def _run_here(self, job: Job, on_stage: Callable[[str], None]) -> PrivgeoError | None:
        if self._are_small and self._is_new(job):
            following = self._jobs[self._positions[job.label] + 1 :][: len(self._lanes)]
            self._busy = dict(zip(self._lanes, takewhile(self._is_new, following), strict=False))
            for lane, later in self._busy.items():
                lane.send((later, shared_reading.current.get()))
        failure = None
        try:
            runner.run(job, on_stage, compare_source=False, series=self._ledger)
        except PrivgeoError as error:
            failure = error
        while self._busy:
            self._give_turns()
        return failure

    def _is_new(self, job: Job) -> bool:
        return not job.has_begun and job.label not in self.ran_ahead

    @contextmanager
    def _turn(self) -> Iterator[None]:
        self._wait_for_writer()
        yield
        self._give_turns()

    def _give_turns(self) -> None:
        """Let each busy lane write once, in the order of the windows, or else take its outcome."""
        for lane, job in list(self._busy.items()):
            self._wait_for_writer()
            if (message := lane.receive()) == READY:
                lane.send(GO)
                self._writing = lane
            else:
                self.ran_ahead[job.label] = message
                del self._busy[lane]

    def _wait_for_writer(self) -> None:
        if self._writing:
            self._writing.receive()
        self._writing = None


@contextmanager
def open_series(jobs: Sequence[Job], prepare_process: Callable[[], None]) -> Iterator[Series]:
    """Open the ledger and the source once for all the jobs. Each further process first calls `prepare_process`."""
    home, new = jobs[0].home, sum(not job.has_begun for job in jobs)
    count = WINDOWS_AT_ONCE - 1 if new >= FEWEST_WINDOWS else 0
    with runner.open_series(jobs[0]) as ledger, ExitStack() as stack:
        stack.callback(raw_records.sweep, home)  # a process that was killed has not removed its records
        yield Series(jobs, ledger, [stack.enter_context(closing(_Lane(home, prepare_process))) for _ in range(count)])


class _Lane:
    """Another process that releases windows. Once it has died it ignores what is sent, and answers None."""

    def __init__(self, home: Home, prepare: Callable[[], None]) -> None:
        context = get_context("spawn")  # a fork would copy open connections, and the locks of threads
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_release_windows, args=(theirs, home, prepare))
        with theirs:
            self._process.start()

    def send(self, message: object) -> None:
        with suppress(OSError):
            self._pipe.send(message)

    def receive(self) -> Any:
        with suppress(EOFError, OSError):
            return self._pipe.recv()

    def close(self) -> None:
        self._process.terminate()
        self._process.join()
        self._pipe.close()


def _release_windows(pipe: Connection, home: Home, prepare: Callable[[], None]) -> None:
    """Release each window that is sent, until the pipe closes.

    A crash, or a label that another command holds, ends the process. The first one then runs that window itself.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process gets Ctrl-C too, and ends this one
    prepare()
    for stage in STAGES:  # while the first window runs alone
        import_module(f"privgeo_tasks.pipeline.stages.{stage}")
    with suppress(Exception), Ledger.of(home) as ledger:
        ledger.turn = partial(_turn_when_given, pipe)
        while True:
            (job, reading), outcome = pipe.recv(), Outcome()
            try:
                with shared_reading.borrowed(reading):
                    runner.run(job, outcome.stages.append, compare_source=False, series=ledger, waits=False)
            except PrivgeoError as error:
                outcome.error = error
            pipe.send(outcome)


@contextmanager
def _turn_when_given(pipe: Connection) -> Iterator[None]:
    pipe.send(READY)
    pipe.recv()
    try:
        yield
    finally:
        pipe.send(WRITTEN)
