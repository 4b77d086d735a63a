from datetime import UTC, datetime, timedelta

import pendulum
import pytest
from airflow.timetables.base import TimeRestriction

from privgeo_airflow.timetable import WindowTimetable
from privgeo_tasks.contract import Window

DAY_S = 86400


def runs(timetable, restriction):
    interval = None
    while run := timetable.next_dagrun_info(last_automated_data_interval=interval, restriction=restriction):
        interval = run.data_interval
        yield run


@pytest.mark.parametrize("timezone", ["UTC", "America/Los_Angeles", "Europe/Oslo", "America/Santiago"])
@pytest.mark.parametrize("cron", ["0 0 1 * *", "0 0 * * *", "30 2 * * *", "30 1 * * 0", "0 * * 3,10,11 *"])
def test_airflow_and_the_command_cut_time_alike_across_clock_changes(cron, timezone):
    year = Window.parse("2024-01-01", "2025-01-01", timezone)
    expected = list(year.split(cron, timezone))
    timetable = WindowTimetable.deserialize(WindowTimetable(cron, timezone, DAY_S).serialize())

    backfill = list(runs(timetable, TimeRestriction(pendulum.instance(year.start), expected[-1].start, catchup=True)))

    assert [Window(*run.data_interval) for run in backfill] == expected
    for run in backfill:
        assert run.run_after.timestamp() == run.data_interval.end.timestamp() + DAY_S
        assert timetable.latest_settled(run.run_after) == run.data_interval


def test_a_wait_longer_than_the_period_starts_at_a_settled_window_and_skips_none():
    schedule = runs(WindowTimetable("0 0 * * *", "UTC", 3 * DAY_S), TimeRestriction(None, None, catchup=False))
    before = datetime.now(UTC)

    first, second = next(schedule), next(schedule)

    assert before - timedelta(days=1) < first.run_after <= datetime.now(UTC)
    assert second.data_interval.start == first.data_interval.end


def test_a_month_is_the_latest_only_once_it_has_settled():
    timetable = WindowTimetable("0 0 1 * *", "UTC", 3 * DAY_S)

    def month(day):
        return timetable.latest_settled(pendulum.datetime(2024, 3, day)).start.month

    assert [month(3), month(4)] == [1, 2]


@pytest.mark.parametrize("timezone", ["Pacific/Auckland", "Europe/Oslo", "UTC", "America/Los_Angeles"])
@pytest.mark.parametrize("last", ["2024-03-01T00:00Z", "2024-03-31T23:59:59.999Z"])
def test_a_backfill_of_march_by_bare_dates_is_march_in_every_time_zone(timezone, last):
    march = TimeRestriction(pendulum.parse("2024-03-01"), pendulum.parse(last), catchup=True)

    (run,) = runs(WindowTimetable("0 0 1 * *", timezone, DAY_S), march)

    assert Window(*run.data_interval) == Window.parse("2024-03-01", "2024-04-01", timezone)
