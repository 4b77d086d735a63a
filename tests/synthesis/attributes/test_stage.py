"""The attribute stage, through the real pipeline."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from threadpoolctl import threadpool_limits

from privgeo_tasks.common import files
from privgeo_tasks.pipeline import runner
from tests.support import town

pytestmark = pytest.mark.slow


def test_the_rows_are_the_same_whatever_the_threads(tmp_path):
    job = town.job(town.write(tmp_path, table=town.records(20_000)))
    for stage in ("ingest", "allocate", "perturb"):
        runner.run_stage(job, stage)

    def synthesize(threads):
        files.remove_folder(job.work / "synthesize")
        with threadpool_limits(threads):
            runner.run_stage(job, "synthesize")
        return files.digest_folder(job.work / "synthesize")

    assert synthesize(1) == synthesize(4)


def test_one_person_with_thousands_of_rows_leaves_no_cluster_and_no_category(tmp_path):
    spot = {"lon": 10.62, "lat": 59.99}
    crowd = town.records(10_000)
    loner = pa.Table.from_pylist([spot | {"kind": "hermit", "price": 1, "size": 1.0, "owner": -1}] * 5000, crowd.schema)
    changes = {"privacy.unit": {"column": "owner", "max_records": 2}, "columns.kind": {"type": "category"}}

    job = town.release(town.write(tmp_path, changes, pa.concat_tables([crowd, loner])))

    released = pq.read_table(job.release / "data.parquet")
    points = shapely.from_wkb(released["geometry"].to_numpy())
    assert np.count_nonzero(shapely.distance(points, shapely.Point(*spot.values())) < 0.01) < 10
    assert {"NO", "NA", "007"} <= set(released["kind"].to_pylist()) <= {"NO", "NA", "007", "other"}


def test_five_thousand_declared_categories_are_promoted(tmp_path):
    shares = 1 / np.arange(1, 5001)
    codes = np.random.default_rng(0).choice(5000, 20_000, p=shares / shares.sum())
    table = town.records(20_000).append_column("job", [codes.astype(str)])
    column = {"type": "category", "values": [str(code) for code in range(5000)]}

    job = town.release(town.write(tmp_path, {"columns.job": column, "keep": [["job", "kind"]]}, table))

    released = pq.read_table(job.release / "data.parquet")["job"].to_pylist()
    assert released.count("0") / len(released) == pytest.approx((codes == 0).mean(), abs=0.015)
    assert ["job", "kind"] in json.loads((job.work / "synthesize" / "model.json").read_text())["linked_pairs"]
