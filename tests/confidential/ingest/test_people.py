import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks.common import partitions
from privgeo_tasks.geo import wkb
from privgeo_tasks.pipeline import runner
from tests.support import town

CAPPED = {"privacy.unit": {"column": "owner", "max_records": 2}}
LONELY_SPOT = (10.62, 59.99)


def kept_rows(folder, table):
    job = town.job(town.write(folder, CAPPED | {"accept.likely_block": True}, table), town.new_home(folder / "home"))
    runner.run_stage(job, "ingest")
    kept = pa.concat_tables(map(partitions.read_table, partitions.listed(job.snapshot / "frozen")))
    assert "person" not in kept.column_names
    return {tuple(row.values()) for row in kept.to_pylist()}


def test_the_rows_that_a_person_keeps_depend_on_no_one_else_and_on_no_order(tmp_path):
    table = town.records(600)
    owners = table["owner"].to_numpy()
    busiest = np.bincount(owners).argmax()

    everyone = kept_rows(tmp_path / "everyone", table)
    others = kept_rows(tmp_path / "others", table.take(np.flatnonzero(owners != busiest)[::-1]))

    assert len(everyone) == np.minimum(np.bincount(owners), 2).sum() < len(table)
    assert others < everyone
    assert len(everyone - others) == 2


def test_one_person_with_5000_rows_at_a_lonely_spot_leaves_no_cluster(tmp_path):
    table = town.records(12_000)
    row = table.slice(0, 1).to_pylist()[0] | {"lon": LONELY_SPOT[0], "lat": LONELY_SPOT[1], "owner": -1}
    table = pa.concat_tables([table, pa.Table.from_pylist([row] * 5000, table.schema)])

    def near_the_spot(name, changes):
        job = town.release(town.write(tmp_path, changes | {"dataset": name, "columns": None}, table))
        data = pq.read_table(job.release / "data.parquet")
        lon, lat, _ = wkb.to_points(data["geometry"].combine_chunks())
        assert "owner" not in data.column_names
        return np.sum(np.hypot((lon - LONELY_SPOT[0]) / 2, lat - LONELY_SPOT[1]) < 0.01)

    assert near_the_spot("records", {}) > 4900
    assert near_the_spot("people", CAPPED) < 10
