"""What the records foretell is refused before any charge, by `check` and `run` alike."""

import json

import numpy as np
import pyarrow as pa
import pytest

from privgeo_tasks.contract import Window
from privgeo_tasks.errors import BudgetRefused, GateBlocked, InputError, PrivgeoError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import runner
from privgeo_tasks.pipeline.stages import repair
from tests.support import town

CAPPED = {"privacy.unit": {"column": "owner", "max_records": 1}}


def refused_by_both(contract, cause, kind=InputError, **request):
    job = town.job(contract, **request)
    for attempt in (runner.check, runner.run):
        with pytest.raises(kind, match=cause):
            attempt(job)
    with Ledger.of(job.home) as ledger:
        assert ledger.booking(job) is None
    assert not list(job.snapshot.rglob("*.parquet"))


def with_column(table, name, values):
    return table.set_column(table.column_names.index(name), name, pa.array(values))


@pytest.mark.parametrize(
    ("changes", "cause", "accepted"),
    [
        ({"columns.price.bounds": [0, 3]}, r"columns.price: over 20% .* `accept.clamped`", {"clamped": ["price"]}),
        ({"extent": [10.6, 59.85, 10.75, 60.0]}, r"outside the extent.*outside: true", {"outside": True}),
    ],
)
def test_a_fifth_that_is_clamped_or_outside_is_refused_unless_it_is_meant(tmp_path, changes, cause, accepted):
    refused_by_both(town.write(tmp_path, changes), cause)

    assert runner.check(town.job(town.write(tmp_path, changes | {"accept": accepted}))).kept > 2000


def test_a_fifth_with_no_location_is_refused(tmp_path):
    table = town.records()
    lon = np.where(np.arange(len(table)) % 3, table["lon"].to_numpy(), np.nan)

    refused_by_both(town.write(tmp_path, table=with_column(table, "lon", lon)), "have no location")


def test_the_clamped_share_is_of_the_values_that_are_present(tmp_path):
    table = town.records()
    size = np.where(np.arange(len(table)) % 10, np.nan, 5000.0)
    contract = town.write(tmp_path, {"columns.size.nullable": True}, with_column(table, "size", size))

    refused_by_both(contract, "columns.size: over 20%")


def test_the_share_outside_is_of_the_windows_own_records(tmp_path):
    table = town.records(12_000)
    is_early = table["day"].to_numpy() < np.datetime64("2024-07-01")
    table = with_column(table, "lon", np.where(is_early, table["lon"].to_numpy(), 50))
    contract = town.write(tmp_path, {"time": {"column": "day", "timezone": "UTC"}}, table)

    assert runner.check(town.job(contract, window=Window.parse("2024-01-01", "2024-07-01"))).kept > 5000
    refused_by_both(contract, "outside the extent", window=Window.parse("2024-04-01", "2024-10-01"))


@pytest.mark.parametrize("fault", [{"price": 10**6}, {"lon": 50.0}, {"kind": "unlisted"}])
def test_one_person_with_many_rows_tips_no_refusal(tmp_path, fault):
    table = with_column(town.records(), "owner", np.arange(6000))
    row = table.slice(0, 1).to_pylist()[0] | {"owner": -1} | fault
    table = pa.concat_tables([table, pa.Table.from_pylist([row] * 5000, table.schema)])

    assert runner.check(town.job(town.write(tmp_path, CAPPED, table))).kept in (6000, 6001)


def test_too_few_records_are_refused_and_counted_after_the_cap(tmp_path):
    refused_by_both(town.write(tmp_path, table=town.records(150)), "likely to block")
    few_people = with_column(town.records(), "owner", np.arange(6000) % 150)
    refused_by_both(town.write(tmp_path, CAPPED, few_people), "150 records.*likely to block")

    with pytest.raises(GateBlocked):
        town.release(town.write(tmp_path, {"accept.likely_block": True}, town.records(150)))


def test_too_few_public_features_are_refused(tmp_path):
    refused_by_both(town.write(tmp_path, {"geometry.method": "public"}, town.records(100)), "likely to block")


@pytest.mark.parametrize(
    ("changes", "cause", "kind"),
    [
        (CAPPED, "privacy.unit", InputError),
        ({"privacy.budget.epsilon": 2}, "privacy.budget", InputError),
        ({}, "Budget refused", BudgetRefused),
    ],
)
def test_check_knows_what_the_ledger_would_refuse(tmp_path, changes, cause, kind):
    whole_cap = {"privacy.budget": {"epsilon": 1, "delta": 1e-6}}
    job = town.job(town.write(tmp_path, whole_cap))
    for stage in ("ingest", "allocate"):
        runner.run_stage(job, stage)

    refused_by_both(town.write(tmp_path, whole_cap | changes), cause, kind, label="second")


def test_a_failure_after_a_charge_never_claims_that_nothing_was_spent(tmp_path, monkeypatch):
    def refuse(job, ledger):
        raise InputError("Something is wrong.")

    monkeypatch.setattr(repair, "run", refuse)

    with pytest.raises(PrivgeoError, match=r"Something is wrong. .*has spent budget") as failure:
        town.release(town.write(tmp_path, {"columns": None}))

    assert failure.value.exit_code == 1


@pytest.mark.slow
def test_check_gives_programs_the_counts_behind_a_refusal(tmp_path):
    checked = town.privgeo("check", town.write(tmp_path, {"columns.price.bounds": [0, 3]}), "--json")

    result = json.loads(checked.stdout)
    assert checked.returncode == 2
    assert result["columns"]["price"]["clamped"] > 5000
    assert "accept.clamped" in result["refused"]
