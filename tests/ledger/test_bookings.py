"""The indexes of an account's bookings agree with a plain pass over all of them."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from privgeo_tasks.contract.windows import Window, overlap
from privgeo_tasks.ledger import Booking, Entry, Ledger
from privgeo_tasks.ledger.bookings import Bookings
from privgeo_tasks.ledger.summary import summarise
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.filters import Load
from tests.support import town

START = datetime(2024, 1, 1, tzinfo=UTC)
WINDOWS = st.none() | st.builds(
    lambda day, days: Window(START + timedelta(day), START + timedelta(day + days)),
    st.integers(0, 30),
    st.sampled_from([1, 1, 2, 7, 30]),
)


def entry(kind, label, **facts):
    return Entry("town", 0, "", kind, label, facts, "")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(WINDOWS, st.floats(0.01, 1), st.sampled_from(["promoted", "freed", "reserved"]))), WINDOWS)
def test_overlaps_supersession_and_totals(releases, window):
    bookings, plain = Bookings(), []
    for number, (covered, epsilon, kind) in enumerate(releases):
        plan = [Charge("counts", "perturb", "gaussian", epsilon / 10)]
        plain.append(Booking(str(number), "", epsilon, 1e-6, covered, {}, plan))
        bookings.add(plain[-1])
        bookings.total("held", 8)  # from here on it is kept up to date
        bookings.apply(entry(kind, str(number), files={"data.parquet": ""}))

    assert bookings.in_order(bookings.overlapping(window)) == [each for each in plain if overlap(each.window, window)]
    assert bookings.total("held", 8) == Load.total(Load.of(each.held, 8) for each in plain)
    for number, each in enumerate(plain):
        later = (other for other in plain[number + 1 :] if other.promoted_files)
        assert bookings.is_superseded(each) == any(overlap(other.window, each.window) for other in later)


def test_an_open_ledger_sees_what_others_add_and_forgets_what_is_undone(tmp_path, home):
    contract = town.write(tmp_path, {"columns": None})
    first = town.release(contract)

    def fail(account):
        raise OSError("The disk is full.")

    with Ledger.of(home) as ledger:
        town.release(contract, label="second")
        with pytest.raises(OSError, match="full"):
            ledger.withdraw("town", "second", "a mistake", fail)

        assert summarise(ledger.account_for(first)) == summarise(ledger.account("town"))
        assert ledger.account_for(first).bookings["second"].status == "promoted"
