"""Domains that the contract leaves out, through the whole pipeline."""

import json

import mpmath
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from privgeo_tasks import pipeline
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.domains import find_domains, value_threshold
from privgeo_tasks.contract import Column
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements import domains
from tests.attributes.learning import ks
from tests.support import town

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


@pytest.mark.parametrize(
    ("kind", "values", "bounds"),
    [
        ("integer", [3, 900], (0, 1024)),
        ("number", [-0.3, 0.01], (-0.5, 2**-6)),
        ("number", [1e99], (0, 2**100)),
        ("date", [17_000, 19_000], (2**14, 2**15)),
        ("number", [np.nan], (0, 1)),
    ],
)
def test_bounds_hold_every_common_value_and_ignore_a_rare_one(kind, values, bounds):
    column = Column(type=kind)
    counts = domains.count_buckets(domains.bucket_edges(column), np.append(np.repeat(values, 1000), -70_000))
    found = domains.with_bounds(column, counts, sigma=20)
    assert found.column.bounds == bounds
    assert found.is_empty == np.isnan(values[0])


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
    job = town.job(town.write(tmp_path, {"columns": columns}, table))
    for stage in ("ingest", "allocate"):
        pipeline.run_stage(job, stage)
    with Ledger(job.home.ledger_url) as ledger:
        assert find_domains(Curator(job, ledger, "synthesize")).keys() == columns.keys()
