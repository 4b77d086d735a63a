"""Domains that the contract leaves out, through the whole pipeline."""

import json
from dataclasses import replace

import mpmath
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from privgeo_tasks.columns.records import Records
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms.domains import declare, find_domains, value_threshold
from privgeo_tasks.contract import Column
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements import domains
from privgeo_tasks.pipeline import runner
from privgeo_tasks.privacy.plan import make_plan
from tests.support import town
from tests.synthesis.attributes.learning import contract_of, ks, number

ROWS = 12_000


@pytest.mark.parametrize("sigma", [0.2, 1.5, 30.0])
@pytest.mark.parametrize("max_records", [1, 5])
def test_a_value_of_one_person_passes_with_a_chance_under_delta(sigma, max_records):
    delta = 1e-7

    def chance(threshold):
        weights = {k: mpmath.exp(-(mpmath.mpf(k) ** 2) / (2 * sigma**2)) for k in range(-600, 601)}
        return sum(weight for k, weight in weights.items() if max_records + k >= threshold) / sum(weights.values())

    threshold = value_threshold(sigma, max_records, delta)
    assert max_records * chance(threshold) <= delta < max_records * chance(threshold - 3)


@pytest.mark.parametrize("delta", [1e-4, 1e-6, 1e-14])
def test_all_thresholds_together_fail_once_in_a_trillion_at_most(delta):
    changes = {"privacy.delta": delta, "privacy.budget.delta": delta}
    contract = contract_of({"a": {"type": "category"}, "b": {"type": "category"}}, **changes)
    # A label that an earlier version began holds a plan with a tenth of δ.
    charges = {charge.name: replace(charge, delta=delta / 10) for charge in make_plan(contract)}
    assert 0 < sum(asked.delta for asked in declare(contract, charges).values()) <= min(1e-12, delta / 10)


def found_bounds(kind, values, sigma=20):
    bins = domains.unbounded_bins("it", Column(type=kind))
    counts = bins.count(Records(values, values, {"it": values}))
    return domains.occupied_range(bins, domains.occupied_bins(bins, counts, sigma))


@pytest.mark.parametrize(
    ("kind", "values", "bounds"),
    [
        ("integer", [3, 900], (0, 4096)),
        ("number", [-0.3, 0.01], (-4, 2**-4)),
        ("number", [1e99], (0, 4**166)),
        ("date", [17_000, 19_000], (0, 4**9)),
        ("number", [0], (0, 0)),
        ("number", [np.nan], None),
        ("integer", [1.65e18], None),
    ],
)
def test_bounds_hold_every_common_value_and_ignore_a_rare_one(kind, values, bounds):
    assert found_bounds(kind, np.append(np.repeat(values, 1000), -70_000.0)) == bounds


@pytest.mark.parametrize("mass", [0, 1, -999])
def test_a_point_mass_does_not_hide_a_thin_tail(mass):
    tail = np.repeat([100.0, 400, 1600, 6400], 70)  # no one bin stands out
    assert found_bounds("number", np.append(np.full(3400, mass), tail))[1] > 6400


def padded(values, rows, fill=np.nan):
    return np.random.default_rng(0).permutation(np.append(values, np.full(rows - len(values), fill)))


def job_with(tmp_path, column, values, **changes):
    table = town.records(len(values)).append_column("it", pa.array(values, from_pandas=True))
    return town.job(town.write(tmp_path, {"columns.it": column} | changes, table))


def released_column(job):
    """As it is written, before the gate."""
    for stage in ("ingest", "allocate", "perturb", "synthesize", "repair", "score"):
        runner.run_stage(job, stage)
    return pq.read_table(job.work / "repair" / "data.parquet")["it"]


RNG = np.random.default_rng(0)
YEARS = padded(RNG.integers(1950, 2020, 115), 3000)
LOST = {
    "few years": ({"type": "integer", "nullable": True}, YEARS, "115 values are too few"),
    "few dates": ({"type": "date", "nullable": True}, (YEARS * 9).astype("datetime64[D]"), "115 values are too few"),
    "huge integers": ({"type": "integer"}, RNG.integers(16 * 10**17, 17 * 10**17, 3000), "type: number"),
    "faint tail": ({"type": "number"}, padded(RNG.lognormal(8, 1, 60), 3000, 1), "60 of its 3,000"),
    "faint tail in bounds": (number(0, 1e8), padded(RNG.lognormal(8, 1, 30), 3000, 0), "Narrow its `bounds`"),
    "rare categories": ({"type": "category"}, RNG.integers(60, size=3000).astype(str), "would become `other`"),
    "sparse in bounds": (number(0, 100, nullable=True), padded(RNG.normal(50, 5, 30), 3000), "30 values are too few"),
}


@pytest.mark.parametrize("case", LOST)
def test_a_column_that_would_be_lost_is_refused_before_any_charge(tmp_path, case):
    column, values, cause = LOST[case]
    job = job_with(tmp_path, column, values)
    with pytest.raises(InputError, match=rf"columns\.it: .*{cause}.*accept\.lost: \[it\]"):
        runner.run(job)
    with Ledger(job.home.ledger_url) as ledger:
        assert ledger.booking(job) is None


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ({"type": "integer"}, LOST["huge integers"][1]),
        ({"type": "date", "nullable": True}, padded(np.full(10, 19_000), 3000).astype("datetime64[D]")),
        ({"type": "integer", "nullable": True}, YEARS),
    ],
    ids=["huge integers", "few dates", "few years"],
)
def test_a_lost_column_that_is_accepted_holds_only_nulls(tmp_path, column, values):
    job = job_with(tmp_path, column, values, **{"accept.lost": ["it"]})
    released = released_column(job)
    assert released.null_count == len(released)
    assert json.loads((job.work / "synthesize" / "model.json").read_text())["empty_domains"] == ["it"]


@pytest.mark.parametrize("kind", ["integer", "number"])
def test_a_column_of_zeros_stays_zero(tmp_path, kind):
    assert set(released_column(job_with(tmp_path, {"type": kind}, np.zeros(3000))).to_pylist()) == {0}


def test_found_bounds_keep_the_tail_of_a_column_of_mostly_zeros(tmp_path):
    real = padded(np.random.default_rng(0).lognormal(7.5, 1, 600), 4000, 0)
    drawn = released_column(job_with(tmp_path, {"type": "number"}, real)).to_numpy()
    assert (drawn == 0).mean() == pytest.approx(0.85, abs=0.03)
    assert drawn.mean() == pytest.approx(real.mean(), rel=0.3)


@pytest.mark.parametrize("bounds", [(0, 3.4e38), (-1e100, 1e100)])
def test_vast_bounds_are_released_with_the_right_values(tmp_path, bounds):
    job = job_with(tmp_path, number(*bounds), np.random.default_rng(0).normal(50, 5, 3000))
    runner.run(job)
    assert pq.read_table(job.release / "data.parquet")["it"].to_numpy().mean() == pytest.approx(50, abs=2)


def test_the_earliest_times_survive_a_time_zone(tmp_path):
    column = {"type": "datetime", "bounds": ["0001-01-01", "0001-01-02"], "timezone": "Asia/Tokyo"}
    job = job_with(tmp_path, column, np.zeros(3000, "datetime64[s]"), **{"accept.clamped": ["it"]})
    assert released_column(job).null_count == 0


@pytest.mark.slow
def test_a_release_with_no_declared_domain(tmp_path):
    rng = np.random.default_rng(0)
    table = town.records(ROWS)
    owner = np.where(np.arange(ROWS) < 3000, -1, np.arange(ROWS))
    trade = np.where(owner < 0, "falconer", rng.choice(["baker", "other", "smith"], ROWS))
    seen = np.datetime64("2024-03-01T00:00:00") + rng.integers(90 * 86_400, size=ROWS)
    table = table.drop_columns("owner").append_column("owner", [owner]).append_column("trade", [trade])
    table = table.append_column("serial", [np.arange(ROWS).astype(str)]).append_column("seen", [seen])
    kinds = {
        "price": "integer",
        "size": "number",
        "day": "date",
        "seen": "datetime",
        "trade": "category",
        "serial": "category",
    }
    changes = {
        "columns": {name: {"type": kind} for name, kind in kinds.items()},
        "privacy.unit": {"column": "owner", "max_records": 2},
        "privacy.epsilon": 4,
        "accept.lost": ["serial"],
    }

    job = town.release(town.write(tmp_path, changes, table))

    released = pq.read_table(job.release / "data.parquet")
    assert set(released["trade"].to_pylist()) == {"baker", "other", "smith"}
    assert set(released["serial"].to_pylist()) == {"other"}
    assert json.loads((job.work / "synthesize" / "model.json").read_text())["empty_domains"] == ["serial"]
    assert not any(b"falconer" in path.read_bytes() for path in job.work.rglob("*") if path.is_file())
    assert (released["price"].type, released["day"].type) == (pa.int64(), pa.date32())
    for name in ("price", "size", "day", "seen"):
        real, drawn = (
            each[name].to_numpy().astype(table[name].to_numpy().dtype).astype(float) for each in (table, released)
        )
        assert ks(real, drawn) < 0.04


@pytest.mark.parametrize("count", [3, 5, 6, 7])
def test_many_category_columns_share_delta_without_overdrawing_it(tmp_path, count):
    table = town.records(500)
    for index in range(count):
        table = table.append_column(f"kind {index}", table["kind"])
    columns = {f"kind {index}": {"type": "category"} for index in range(count)}
    job = town.job(
        town.write(tmp_path, {"columns": columns, "accept": {"lost": [*columns], "likely_block": True}}, table)
    )
    for stage in ("ingest", "allocate"):
        runner.run_stage(job, stage)
    with Ledger(job.home.ledger_url) as ledger:
        assert find_domains(Curator(job, ledger, "synthesize")).keys() == columns.keys()
