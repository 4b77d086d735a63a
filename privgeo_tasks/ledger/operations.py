"""Everything that is done to the ledger. Each method is one transaction, and safe to repeat."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict
from typing import Any, Self

from privgeo_tasks.contract.loading import parse_section
from privgeo_tasks.contract.model import Budget
from privgeo_tasks.errors import BudgetRefused, InputError
from privgeo_tasks.ledger import admission, database, entries, home_check, receipts
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.ledger.bookings import Booking
from privgeo_tasks.ledger.entries import WHOLE_ACCOUNT, Book, Entry
from privgeo_tasks.ledger.outline import Outline
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import PORTION_SLACK, Measurement
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job

_MISMATCHES = {
    "key": "was made with another key. Restore that key, or give a new --label, which spends budget again.",
    "records": f"is bound to other records: the source has changed. {admission.NEW_LABEL_ADVICE}",
}
_OTHER_QUESTION = (
    "has paid for other measurements than these, as happens when privgeo or a library changes during a release. "
    + admission.NEW_LABEL_ADVICE
)


class Ledger:
    """The record of what each dataset has reserved and spent, and the only way to change it.

    A release goes through `reserve`, then `charge`, `admit` and `complete` for each stage, then `judge` and `promote`.
    """

    def __init__(self, url: str, read_only: bool = False) -> None:
        """Open or create the ledger at an address, with no look at any home. To spend, use `Ledger.of`."""
        self._engine, self.read_only = database.connect(url), read_only
        self._opened_on = entries.today()  # before any record is read, so passing midnight does not show either
        self.turn: Callable[[], AbstractContextManager[None]] = nullcontext  # surrounds each write, to fix their order
        self._home: Home | None = None
        self._outlines: dict[str, Outline] = {}

    @classmethod
    def of(cls, home: Home, read_only: bool = False) -> Self:
        """Open the home's ledger. Refuse one that is missing, is another, or is older than what the home holds."""
        home_check.refuse_fresh_start(home)
        with cls(home.ledger_url, read_only) as ledger:  # closed in case of refusal; it connects again when used
            outlines = {dataset: ledger._outline(dataset) for dataset in ledger.datasets()}
            held = receipts.gather(home, {dataset: outline.account for dataset, outline in outlines.items()})
            for dataset in sorted({receipt.dataset for receipt in held}):
                home_check.refuse_another(home, held, dataset, ledger._outline(dataset))
        ledger._home = None if read_only else home
        for outline in outlines.values():
            ledger._leave_receipt(outline.entries)
        return ledger

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._engine.dispose()

    def datasets(self) -> list[str]:
        """Return the names of the datasets that have an account."""
        with database.transaction(self._engine) as connection:
            return entries.datasets(connection)

    def history(self, dataset: str, label: str | None = None) -> list[Entry]:
        """Return an account's entries, oldest first. With `label`, other labels' entries are left out."""
        with database.transaction(self._engine) as connection:
            return Book(connection, dataset).entries(label)

    def account(self, dataset: str) -> Account | None:
        return Account.from_entries(self.history(dataset))

    def account_for(self, job: Job) -> Account:
        """Return the job's account or, if there is none yet, the empty one that its reservation would open.

        Only the job's own booking has its measurements and outputs.
        """
        account, own = self._outline(job.dataset).account, self.booking(job)
        if account is None:
            return admission.new_account(job.contract, make_plan(job.windowed_contract))
        return account.with_only({**account.bookings, **({job.label: own} if own else {})}.values())

    def booking(self, job: Job) -> Booking | None:
        """Return what the job's label has reserved and spent, or None before its reservation."""
        return _find_booking(self.history(job.dataset, job.label), job.label)

    def reserve(self, job: Job, terms: Mapping[str, str], plan: list[Charge]) -> list[Charge]:
        """Set the whole release's budget aside. A label that has done so keeps its first plan, which is returned."""
        with self._locked(job.dataset) as book:
            return _reserve(book, self._caught_up(book).account, job, terms, plan, job.contract.privacy.epsilon)

    def spend_at_once(self, job: Job, charge: Charge, epsilon: float) -> None:
        """Reserve and charge in one step, for noise that cannot be drawn again, as in training.

        This alone is not safe to repeat, so it refuses a label that is in use.
        """
        with self._locked(job.dataset) as book:
            if _find_booking(book.entries(job.label), job.label):
                raise InputError(f"The label {job.label!r} is taken. Each training run spends again: give a new one.")
            _reserve(book, self._caught_up(book).account, job, {"training": charge.name}, [charge], epsilon)
            book.append("charged", job.label, charges=[asdict(charge)])
        self._leave_receipt(self.history(job.dataset, job.label))

    def check_fingerprints(self, job: Job, fingerprints: Mapping[str, str]) -> None:
        """Refuse if the label is bound to another key, other records or other measurements than these."""
        with database.transaction(self._engine) as connection:
            _unseen(Book(connection, job.dataset), job.label, fingerprints)

    def charge(self, job: Job, stage: str, fingerprints: Mapping[str, str]) -> list[Charge]:
        """Spend the stage's part of the reservation, and bind the label to its key and records."""
        with self._locked(job.dataset) as book:
            booking = _booking(book, job.label)
            charges = [charge for charge in booking.plan if charge.stage == stage]
            book.add_fingerprints(job.label, _unseen(book, job.label, fingerprints))
            if unpaid := [charge for charge in charges if charge not in booking.charges]:
                if booking.freed:
                    raise BudgetRefused(f"The reservation of {job.label!r} was freed. Run `allocate` again.")
                book.append("charged", job.label, charges=[asdict(charge) for charge in unpaid])
        self._leave_receipt(self.history(job.dataset, job.label))
        return charges

    def admit(self, job: Job, fingerprints: Mapping[Measurement, str]) -> None:
        """Record measurements against charges already made. A repeat is free; a changed input is refused."""
        with self._locked(job.dataset) as book:
            booking = _booking(book, job.label)
            unseen = _unseen(book, job.label, {f"measurement {m.name}": value for m, value in fingerprints.items()})
            new = [asdict(measurement) for measurement in fingerprints if f"measurement {measurement.name}" in unseen]
            if overdrawn := _overdrawn(booking.charges, booking.measurements + new):
                raise BudgetRefused(f"Measurements would use more than was charged for {', '.join(overdrawn)}.")
            if new:
                book.add_fingerprints(job.label, unseen)
                book.append("measured", job.label, measurements=new)

    def complete(self, job: Job, stage: str, digest: str) -> None:
        """Record that a stage is done, with the digest of its checkpoints."""
        with self._locked(job.dataset) as book:
            if _booking(book, job.label).outputs.get(stage) != digest:
                book.append("completed", job.label, stage=stage, digest=digest)

    def judge(self, job: Job, judgement: dict[str, Any]) -> Booking:
        """Record the gate's judgement, unless it repeats the last, and return the label's booking."""
        with self._locked(job.dataset) as book:
            earlier = _booking(book, job.label).judgements
            if not earlier or earlier[-1].facts != judgement:
                book.append("judged", job.label, **judgement)
            return _booking(book, job.label)

    def promote(self, job: Job, digests: Mapping[str, str], publish_index: Callable[[Account], None]) -> None:
        """Record the release's files as promoted, and write the dataset's index.

        The index is written under the account's lock, so that releases that finish together are all in it.
        """
        with self._locked(job.dataset) as book:
            booking = _booking(book, job.label)
            admission.check_not_withdrawn(booking)
            if booking.promoted_files != digests:
                book.append("promoted", job.label, files=digests)
            publish_index(self._account(book))

    def withdraw(self, dataset: str, label: str, reason: str, publish_index: Callable[[Account], None]) -> Booking:
        """Record that a release is withdrawn, write the dataset's index without it, and return its booking."""
        with self._locked(dataset) as book:
            booking = _booking(book, label)
            if booking.status == "training":
                raise InputError(f"{label!r} is a training run, which has no files to withdraw.")
            if not booking.withdrawal:
                book.append("withdrawn", label, reason=_stated(reason))
            publish_index(self._account(book))
            booking = _booking(book, label)
        self._leave_receipt(self.history(dataset, label))
        return booking

    def raise_cap(self, dataset: str, epsilon: float, delta: float | None, reason: str) -> Budget:
        """Raise an account's cap. It keeps its Rényi order and its split of δ, so its filter simply has more room."""
        with self._locked(dataset) as book:
            account = self._account(book)
            declared = {"epsilon": epsilon, "delta": account.delta if delta is None else delta}
            cap = parse_section(Budget, declared, name="The new cap")
            if cap.epsilon < account.epsilon or cap.delta < account.delta:
                raise InputError(f"The cap is ε={account.epsilon:g}, δ={account.delta:g}, and can only be raised.")
            if (cap.epsilon, cap.delta) != (account.epsilon, account.delta):
                book.append("raised", WHOLE_ACCOUNT, epsilon=cap.epsilon, delta=cap.delta, reason=_stated(reason))
            return cap

    def free(self, dataset: str, label: str, reason: str) -> None:
        """Give back what a release has reserved and not spent."""
        with self._locked(dataset) as book:
            booking = _booking(book, label)
            if set(booking.plan) == set(booking.charges):
                raise InputError(f"{label!r} has spent all that it reserved, and charges are never refunded.")
            if not booking.freed:
                book.append("freed", label, reason=_stated(reason))

    def _outline(self, dataset: str) -> Outline:
        with database.transaction(self._engine) as connection:
            return self._caught_up(Book(connection, dataset))

    def _caught_up(self, book: Book) -> Outline:
        outline = self._outlines.setdefault(book.dataset, Outline())
        outline.catch_up(book)
        return outline

    def _account(self, book: Book) -> Account:
        if account := self._caught_up(book).account:
            return account
        raise InputError(f"The ledger has no account {book.dataset!r}. `privgeo ledger` lists them.")

    def _leave_receipt(self, history: Sequence[Entry]) -> None:
        """Leave the home a receipt. Call it after a commit: a receipt for a lost entry would shut the home."""
        if self._home:
            receipts.note_last_charge(self._home, history)

    @contextmanager
    def _locked(self, dataset: str) -> Iterator[Book]:
        """Open a transaction that holds off every other writer to the account."""
        try:
            with self.turn(), database.transaction(self._engine) as connection:
                book = Book(connection, dataset, self.read_only, self._opened_on)
                book.lock()
                yield book
        except BaseException:
            self._outlines.pop(dataset, None)  # it may hold entries that are now undone
            raise


def _reserve(
    book: Book, account: Account | None, job: Job, terms: Mapping[str, str], plan: list[Charge], epsilon: float
) -> list[Charge]:
    """Append the label's reservation, opening the account if it is new, and return the plan that holds."""
    if account is None:
        account = admission.new_account(job.contract, plan)
        facts = {key: value for key, value in vars(account).items() if key not in ("dataset", "bookings")}
        book.append("opened", WHOLE_ACCOUNT, **facts)
    admitted = admission.plan_to_reserve(account, job, terms, plan)
    if admitted is None:
        return account.bookings[job.label].plan
    book.append(
        "reserved",
        job.label,
        epsilon=epsilon,
        delta=job.contract.privacy.delta,
        window=job.window and job.window.as_text(),
        terms=terms,
        plan=[asdict(charge) for charge in admitted],
    )
    return admitted


def _overdrawn(charges: Sequence[Charge], measurements: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the names of the charges that are missing, or that their measurements exceed."""
    deltas = {charge.name: charge.delta for charge in charges}

    def used(name: str, key: str) -> float:
        return math.fsum(measurement[key] for measurement in measurements if measurement["charge"] == name)

    return [
        name
        for name in sorted({measurement["charge"] for measurement in measurements})
        if name not in deltas or used(name, "portion") > PORTION_SLACK or used(name, "delta") > deltas[name]
    ]


def _find_booking(history: Sequence[Entry], label: str) -> Booking | None:
    account = Account.from_entries(history)
    return account.bookings.get(label) if account else None


def _booking(book: Book, label: str) -> Booking:
    if booking := _find_booking(book.entries(label), label):
        return booking
    raise InputError(f"The ledger has no reservation {label!r} for {book.dataset!r}.")


def _unseen(book: Book, label: str, fingerprints: Mapping[str, str]) -> dict[str, str]:
    """Return the fingerprints that the label is not yet bound to. Refuse any that differs from a bound one."""
    known = book.fingerprints(label)
    for name, fingerprint in fingerprints.items():
        if known.get(name, fingerprint) != fingerprint:
            raise InputError(f"The label {label!r} {_MISMATCHES.get(name, _OTHER_QUESTION)}")
    return {name: fingerprint for name, fingerprint in fingerprints.items() if name not in known}


def _stated(reason: str) -> str:
    if not reason.strip():
        raise InputError("Give a --reason. It is kept in the ledger.")
    return reason.strip()
