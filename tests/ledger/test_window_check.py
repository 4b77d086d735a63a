"""A window may supersede only what it covers whole."""

import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from privgeo_tasks.contract import Window, parse_contract
from privgeo_tasks.contract.windows import overlap
from privgeo_tasks.errors import BudgetRefused, InputError
from privgeo_tasks.ledger import Booking, admission
from privgeo_tasks.ledger.bookings import Bookings
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.workspace.job import Job
from tests.support import town

ZONE = "America/Los_Angeles"
DATED = {"time": {"column": "day", "timezone": ZONE}}
JANUARY, FEBRUARY, MARCH = Window.parse("2024-01-01", "2024-04-01", ZONE).split("0 0 1 * *", ZONE)
QUARTER = Window(JANUARY.start, MARCH.end)
PROMOTED = {"promoted_files": {"data.parquet": ""}}


def held(label, window, **state):
    return Booking(label, "", 1, 1e-6, window, {}, [], **state)


def account_of(bookings, changes=DATED):
    contract = parse_contract(town.declared(changes), Path())
    account = admission.new_account(contract, make_plan(contract))
    account.bookings = Bookings(bookings)
    return account, contract


def admit(window, bookings, changes=DATED):
    account, contract = account_of(bookings, changes)
    return admission.plan_to_reserve(account, Job(None, contract, "new", window), {}, make_plan(contract))


@pytest.mark.parametrize("state", [PROMOTED, {}])
def test_an_overlap_of_eight_hours_is_refused_with_the_window_that_would_do(state):
    bookings = [held("january", JANUARY, **state)]

    with pytest.raises(InputError, match="only part of 'january'") as refusal:
        admit(Window.parse("2024-02-01", "2024-03-01", "UTC"), bookings)

    start, end = re.search(r"--from (\S+) --to (\S+),", refusal.value.message).groups()
    assert (start, end) == ("2024-01-01", "2024-02-29T16:00:00-08:00")
    assert admit(Window.parse(start, end, ZONE), bookings)


@pytest.mark.parametrize("window", [JANUARY, QUARTER, MARCH, None])
def test_a_window_that_covers_a_release_whole_or_keeps_clear_of_it_is_admitted(window):
    assert admit(window, [held("january", JANUARY, **PROMOTED)])


def test_a_window_may_follow_all_time_only_if_it_loses_nothing_or_the_contract_says_so():
    bookings = [held("all", None, **PROMOTED)]

    with pytest.raises(InputError, match=r"only part of 'all'.*--all-time.*superseded: \[\"all\"\]"):
        admit(JANUARY, bookings)
    assert admit(JANUARY, bookings, DATED | {"accept.superseded": ["all"]})
    assert admit(JANUARY, bookings, {})
    with pytest.raises(InputError, match="only part of 'all'"):
        admit(JANUARY, bookings, {"source.path": "{start:%Y-%m}.parquet"})


def test_what_is_already_superseded_or_abandoned_stands_in_nobodys_way():
    assert admit(MARCH, [held("quarter", QUARTER, **PROMOTED), held("january", JANUARY, **PROMOTED)])
    assert admit(MARCH, [held("quarter", QUARTER, freed=True)])


def test_the_window_that_would_do_covers_unfinished_releases_that_overlap_each_other():
    bookings = [held("early", Window(JANUARY.start, FEBRUARY.end)), held("late", Window(FEBRUARY.start, MARCH.end))]

    with pytest.raises(InputError, match="--from 2024-01-01 --to 2024-04-01"):
        admit(JANUARY, bookings)


@pytest.mark.parametrize(
    "later", [held("later", JANUARY), held("later", JANUARY, **PROMOTED), held("later", None, **PROMOTED)]
)
def test_a_freed_label_is_not_taken_up_if_it_would_not_stay_in_the_index(later):
    with pytest.raises(InputError, match=r"'later' began after 'new'.* new --label.* Nothing was spent"):
        admit(QUARTER, [held("new", QUARTER, freed=True), later])


@pytest.mark.parametrize("later", [held("later", JANUARY, freed=True), held("later", None)])
def test_a_freed_label_is_taken_up_beside_a_later_one_that_is_abandoned_or_would_cover_it(later):
    assert admit(QUARTER, [held("new", QUARTER, freed=True), later]) is not None


def test_a_label_that_the_first_version_admitted_is_held_to_the_rule_until_it_is_promoted():
    quarter = held("quarter", QUARTER, **PROMOTED)

    with pytest.raises(InputError, match="only part of 'quarter'"):
        admit(JANUARY, [quarter, held("new", JANUARY)])
    assert admit(JANUARY, [quarter, held("new", JANUARY)], DATED | {"accept.superseded": ["quarter"]}) is None
    assert admit(JANUARY, [quarter, held("new", JANUARY, **PROMOTED)]) is None


def test_a_superseded_label_may_finish_if_that_drops_nothing():
    bookings = [held("old", JANUARY, **PROMOTED), held("new", JANUARY), held("later", QUARTER, **PROMOTED)]

    assert admit(JANUARY, bookings) is None


def test_a_refusal_for_budget_tells_of_the_partial_cover_too():
    with pytest.raises(BudgetRefused, match="only part of 'quarter'"):
        admit(JANUARY, [held("quarter", QUARTER)], DATED | {"privacy.epsilon": 20})


edges = st.lists(st.integers(1, 9), min_size=2, max_size=2, unique=True)
windows = st.none() | edges.map(lambda days: Window.parse(*(f"2024-01-0{day}" for day in sorted(days))))


@given(st.lists(st.tuples(windows, st.booleans()), max_size=7))
def test_current_releases_are_the_promoted_ones_that_no_later_one_overlaps(releases):
    bookings = [held(str(n), window, **(PROMOTED if is_out else {})) for n, (window, is_out) in enumerate(releases)]
    promoted = [booking for booking in bookings if booking.promoted_files]

    assert account_of(bookings)[0].current_releases() == [
        booking
        for n, booking in enumerate(promoted)
        if not any(overlap(booking.window, later.window) for later in promoted[n + 1 :])
    ]


def test_no_order_of_reserving_freeing_and_promoting_loses_a_month_from_the_index():
    rng, months = random.Random(0), (JANUARY, FEBRUARY, MARCH)
    spans = [None, QUARTER, *months, Window(JANUARY.start, FEBRUARY.end), Window(FEBRUARY.start, MARCH.end)]
    account, contract = account_of([])

    def months_in(bookings):
        return {month for month in months for booking in bookings if overlap(booking.window, month)}

    for _ in range(300):
        account.bookings = Bookings()
        jobs = [Job(None, contract, label, rng.choice(spans)) for label in "abcd"]
        for job in rng.choices(jobs, k=20):
            booking = account.bookings.get(job.label)
            with suppress(InputError):
                if not booking:
                    admission.check_index(account, job)
                    account.bookings.add(held(job.label, job.window))
                elif booking.status == "in progress" and rng.random() < 0.5:
                    booking.freed = True
                else:
                    admission.check_index(account, job)
                    vars(booking).update({"freed": False} if booking.freed else PROMOTED)
            promoted = [each for each in account.bookings.values() if each.promoted_files]
            assert months_in(account.current_releases()) == months_in(promoted)
