import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from privgeo_tasks.contract import Window, parse_contract
from privgeo_tasks.errors import BudgetRefused, InputError, PrivgeoError
from privgeo_tasks.ledger import Ledger, database
from privgeo_tasks.ledger.admission import new_account, spend_of
from privgeo_tasks.privacy.measurement import Measurement
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.workspace.job import Job
from tests.support import town

ONE_RELEASE = {"privacy.budget": {"epsilon": 1, "delta": 1e-6}}
DATED = ONE_RELEASE | {"time": {"column": "day", "timezone": "Europe/Oslo"}}
MONTHS = list(Window.parse("2024-01-01", "2025-01-01", "Europe/Oslo").split("0 0 1 * *", "Europe/Oslo"))


def reserve(ledger, label="all", changes=None, window=None):
    job = Job(None, parse_contract(town.declared(changes), Path()), label, window)
    ledger.reserve(job, job.terms(), make_plan(job.contract))
    return job


def test_a_full_account_refuses_with_the_shortfall_and_changes_nothing(ledger):
    reserve(ledger, "first", ONE_RELEASE)
    before = ledger.history("town")

    with pytest.raises(BudgetRefused, match=r"Requested: 100.0%.*Remaining: 0.0%.*Shortfall: 100.0%"):
        reserve(ledger, "second", ONE_RELEASE)

    assert ledger.history("town") == before


def test_a_first_release_over_its_cap_opens_no_account(ledger):
    with pytest.raises(BudgetRefused):
        reserve(ledger, changes={"privacy.epsilon": 20})

    assert ledger.datasets() == []


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"privacy.budget.epsilon": 8}, "privacy.budget"),
        ({"geometry.method": "public"}, "geometry.method"),
        ({"privacy.unit": {"column": "owner", "max_records": 2}}, "privacy.unit"),
        ({"time": {"column": "day", "timezone": "UTC"}}, "time"),
    ],
)
def test_a_contract_that_disagrees_with_its_account_is_refused(ledger, changes, key):
    reserve(ledger)

    with pytest.raises(InputError, match=f"^{key}: found"):
        reserve(ledger, "second", changes)


def test_labels_that_share_a_folder_on_some_systems_are_refused(ledger):
    reserve(ledger, "Q1")

    with pytest.raises(InputError, match="only in case"):
        reserve(ledger, "q1")


@pytest.mark.parametrize("thirteenth", [None, Window.parse("2024-12-31", "2025-02-01"), MONTHS[3]])
def test_twelve_months_fit_one_cap_and_an_overlapping_thirteenth_does_not(ledger, thirteenth):
    for month in MONTHS:
        reserve(ledger, month.label("Europe/Oslo"), DATED, month)

    with pytest.raises(BudgetRefused):
        reserve(ledger, "thirteenth", DATED, thirteenth)
    reserve(ledger, "next", DATED, Window.parse("2025-01-01", "2025-02-01", "Europe/Oslo"))
    assert len(ledger.account("town").bookings) == 13


@pytest.mark.parametrize("changes", [ONE_RELEASE, DATED | {"privacy.unit": {"column": "owner", "max_records": 2}}])
def test_windows_add_up_where_one_unit_can_be_in_several(ledger, changes):
    reserve(ledger, "january", changes, MONTHS[0])

    with pytest.raises(BudgetRefused):
        reserve(ledger, "february", changes, MONTHS[1])


def test_a_measurement_needs_a_charge_with_room_and_never_changes_its_input(ledger):
    job = reserve(ledger)
    most = Measurement("most", "scores", 0.7, 1)
    with pytest.raises(BudgetRefused, match="scores"):
        ledger.admit(job, {most: "input"})

    ledger.charge(job, "score", {})
    ledger.admit(job, {most: "input"})
    before = ledger.history("town")
    ledger.charge(job, "score", {})
    ledger.admit(job, {most: "input"})

    with pytest.raises(InputError, match="other measurements"):
        ledger.admit(job, {most: "changed input"})
    with pytest.raises(BudgetRefused, match="scores"):
        ledger.admit(job, {replace(most, name="more"): "input"})
    with pytest.raises(BudgetRefused, match="scores"):
        ledger.admit(job, {Measurement("thresholded", "scores", 0.1, 1, delta=1e-9): "input"})
    assert ledger.history("town") == before
    assert "input" not in repr(before)


def test_freeing_returns_only_what_is_unspent(ledger):
    job = reserve(ledger, changes=ONE_RELEASE)
    ledger.charge(job, "perturb", {})
    spent = ledger.account("town").usage().spent

    ledger.free("town", "all", "abandoned")

    usage = ledger.account("town").usage()
    assert (usage.spent, usage.reserved) == (spent, 0)
    assert 0 < spent < 1
    with pytest.raises(BudgetRefused, match="freed"):
        ledger.charge(job, "synthesize", {})
    reserve(ledger, changes=ONE_RELEASE)
    assert ledger.charge(job, "synthesize", {})


def test_a_raised_cap_keeps_its_order_and_its_reason(ledger):
    reserve(ledger, changes=ONE_RELEASE)
    order = ledger.account("town").order
    with pytest.raises(InputError, match="only be raised"):
        ledger.raise_cap("town", 0.5, None, "lower")

    ledger.raise_cap("town", 2, None, "'; DROP TABLE ledger_entries; --")

    reserve(ledger, "second", {"privacy.budget": {"epsilon": 2, "delta": 1e-6}})
    assert ledger.account("town").order == order
    assert ledger.history("town")[2].facts["reason"] == "'; DROP TABLE ledger_entries; --"


@pytest.mark.parametrize("statement", ["DELETE FROM ledger_entries", "UPDATE ledger_entries SET facts = '{}'"])
def test_the_database_itself_refuses_to_change_an_entry(ledger, statement):
    reserve(ledger)

    with pytest.raises(sa.exc.DBAPIError, match="append-only"), ledger._engine.begin() as connection:
        connection.exec_driver_sql(statement)


def test_the_expected_revision_is_the_newest_migration():
    assert ScriptDirectory(Path(database.__file__).with_name("migrations")).get_current_head() == database.REVISION


def test_a_ledger_from_a_later_version_is_refused(ledger, either_database):
    with ledger._engine.begin() as connection:
        connection.exec_driver_sql("UPDATE ledger_version SET version_num = 'later'")

    with pytest.raises(InputError, match="newer privgeo"):
        Ledger(either_database.ledger_url)


def test_an_unreachable_ledger_is_named_without_its_password(postgres):
    with pytest.raises(PrivgeoError, match="Cannot use the ledger") as refusal:
        Ledger(postgres.url("absent"))

    assert postgres.password not in refusal.value.message


@pytest.mark.slow
def test_eight_processes_race_for_three_releases(tmp_path, either_database):
    plan = make_plan(parse_contract(town.declared(), Path()))

    def room(cap):
        contract = parse_contract(town.declared({"privacy.budget.epsilon": cap}), Path())
        return new_account(contract, plan).room_for(spend_of(contract, plan))

    cap = next(tenths / 10 for tenths in range(10, 40) if room(tenths / 10) == 3)
    wide_gate = {"max_ks": 0.3, "require_links": False}  # the key is new, so the noise is too
    contract = town.write(tmp_path, {"privacy.budget.epsilon": cap, "gate": wide_gate})
    either_database.key_file.unlink()  # they race to make the key and the tables too

    racers = [
        subprocess.Popen([town.PRIVGEO, "run", contract, "--label", f"racer-{number}"], stderr=subprocess.DEVNULL)
        for number in range(8)
    ]

    assert sorted(racer.wait() for racer in racers) == [0] * 3 + [3] * 5
    assert len(list(either_database.releases.glob("town/*/data.parquet"))) == 3
    assert (either_database.releases / "town" / "index.json").read_text().count("racer-") == 4
