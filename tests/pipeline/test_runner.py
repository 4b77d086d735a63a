import hashlib
import json
import shutil

import geopandas
import numpy as np
import pyarrow.parquet as pq
import pytest
import shapely

from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import runner
from privgeo_tasks.workspace.stages import STAGES
from tests.support import town


def history(home):
    with Ledger(home.ledger_url) as ledger:
        return ledger.history("town")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_release_is_geodata_with_a_certificate_that_matches(tmp_path, either_database):
    job = town.release(town.write(tmp_path))

    data = geopandas.read_parquet(job.release / "data.parquet")
    certificate = json.loads((job.release / "certificate.json").read_text())
    assert data.crs == "EPSG:4326"
    assert list(data) == ["price", "size", "kind", "geometry"]
    assert set(data["kind"]) == {"NO", "NA", "007"}
    assert data["price"].dtype == np.int64
    assert len(data) == certificate["rows"] == pytest.approx(6000, rel=0.1)
    assert (
        certificate["sha256"]["data.parquet"] == hashlib.sha256((job.release / "data.parquet").read_bytes()).hexdigest()
    )
    assert 0.999 < certificate["guarantee"]["composed_epsilon"] <= 1
    assert [verdict["check"] for verdict in certificate["verdicts"]] == ["geometry", "budget", "KS"]
    assert not list(job.snapshot.iterdir())


def test_the_same_label_again_changes_and_spends_nothing(tmp_path, either_database):
    contract = town.write(tmp_path)
    job = town.release(contract)
    before = contents(job.release), history(job.home)

    town.release(contract)
    for stage in reversed(STAGES):
        runner.run_stage(job, stage)

    assert (contents(job.release), history(job.home)) == before
    assert not list(job.snapshot.iterdir())


def test_bytes_follow_from_key_label_contract_and_records_alone(tmp_path):
    table = town.records()
    shuffled = table.take(np.random.default_rng(1).permutation(len(table)))

    def data(name, rows, key=town.KEY, label="all"):
        job = town.release(
            town.write(tmp_path / name, table=rows), town.new_home(tmp_path / name / "home", key), label=label
        )
        return (job.release / "data.parquet").read_bytes()

    first = data("first", table)
    assert data("shuffled", shuffled) == first
    assert data("other key", table, key="c3" * 32) != first
    assert data("other label", table, label="other") != first


@pytest.mark.parametrize(
    ("changes", "rows", "cause"),
    [
        ({}, 6001, "other records"),
        ({"privacy.epsilon": 0.5}, 6000, "Changed: privacy"),
        ({"columns.price.bounds": [0, 2000]}, 6000, "Changed: columns"),
    ],
)
def test_a_label_is_bound_to_its_records_and_terms(tmp_path, home, changes, rows, cause):
    job = town.release(town.write(tmp_path))
    before = contents(job.release), history(home)

    with pytest.raises(InputError, match=f"{cause}.*spends budget again"):
        town.release(town.write(tmp_path, changes, town.records(rows)))

    assert (contents(job.release), history(home)) == before


def test_a_changed_boundary_is_named_beside_the_other_changes(tmp_path):
    job = town.job(town.write(tmp_path))
    for stage in ("ingest", "allocate"):
        runner.run_stage(job, stage)
    geopandas.GeoSeries([shapely.box(10, 59, 11, 61)], crs=4326).to_file(tmp_path / "land.geojson")

    for command in (runner.check, runner.run):
        with pytest.raises(InputError, match=r"Changed: privacy\."):
            command(town.job(town.write(tmp_path, {"privacy.epsilon": 0.5})))
        with pytest.raises(InputError, match=r"Changed: the geography .*`boundary`.*, privacy\."):
            command(town.job(town.write(tmp_path, {"privacy.epsilon": 0.5, "boundary": "land.geojson"})))


def test_the_gate_and_the_place_of_the_source_are_not_terms(tmp_path, home):
    job = town.release(town.write(tmp_path))
    before = contents(job.release), history(home)

    town.release(town.write(tmp_path / "moved", {"gate.max_ks": 0.001, "schedule": "@daily"}))

    assert (contents(job.release), history(home)) == before


@pytest.mark.parametrize("stage", STAGES[:-1])
def test_a_damaged_checkpoint_is_rebuilt_at_no_cost(tmp_path, home, stage):
    contract = town.write(tmp_path)
    job = town.release(contract)
    before = contents(job.release), history(home)
    shutil.rmtree(job.release)
    checkpoint = max((job.work / stage).iterdir(), key=lambda path: path.stat().st_size)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-20])

    town.release(contract)

    assert (contents(job.release), history(home)) == before


def test_a_stage_refuses_to_run_ahead_of_its_turn(tmp_path, home):
    job = town.job(town.write(tmp_path))
    runner.run_stage(job, "ingest")

    with pytest.raises(InputError, match="`allocate` has not completed"):
        runner.run_stage(job, "perturb")


def test_a_swapped_key_is_named(tmp_path, home):
    contract = town.write(tmp_path)
    town.release(contract)
    home.key_file.write_text("c3" * 32)

    with pytest.raises(InputError, match="another key"):
        town.release(contract)


def test_another_ledger_does_not_adopt_work_it_never_paid_for(tmp_path, monkeypatch):
    contract = town.write(tmp_path)
    town.release(contract)
    monkeypatch.setenv("PRIVGEO_LEDGER_URL", f"sqlite:///{tmp_path / 'other.sqlite'}")

    with pytest.raises(InputError, match="no record of"):
        town.release(contract)


def test_a_contract_with_no_columns_releases_points_alone(tmp_path):
    job = town.release(town.write(tmp_path, {"columns": None}))

    assert pq.read_schema(job.release / "data.parquet").names == ["geometry"]


def test_a_file_saved_beside_a_release_survives_its_repair(tmp_path):
    contract = town.write(tmp_path, {"columns": None})
    job = town.release(contract)
    (job.release / "my map.qgz").write_text("hours of work")
    before = contents(job.release)
    (job.release / "report.html").unlink()

    town.release(contract)

    assert contents(job.release) == before
