"""Where each record's feature went is kept only with the snapshot, and can always be found again."""

import numpy as np
import pytest

from privgeo_tasks.confidential.mechanisms import displacement
from privgeo_tasks.confidential.snapshot import PLACES
from privgeo_tasks.pipeline import runner
from privgeo_tasks.pipeline.access import prepare_paths
from privgeo_tasks.workspace.job import FROZEN
from tests.support import layers, town

COLUMNS = {"columns": {"kind": {"type": "category", "values": ["a", "b"]}}}


@pytest.fixture
def perturbed(tmp_path):
    layer = layers.Layer(layers.parcels(1000))
    contract = layer.write(tmp_path, COLUMNS, columns={"kind": np.resize(["a", "b"], 1000)}, sigma_m=1)

    def job_in(name):
        job = town.job(contract, town.new_home(tmp_path / name))
        for stage in ("ingest", "allocate", "perturb"):
            runner.run_stage(job, stage)
        return job

    return job_in


def test_the_places_lie_in_the_snapshot_spare_a_second_draw_and_go_with_it(perturbed, monkeypatch):
    job = perturbed("kept")
    assert list(job.home.root.rglob(PLACES)) == [job.snapshot / FROZEN / PLACES]
    assert job.snapshot in prepare_paths(job, "perturb")[1] and job.snapshot in prepare_paths(job, "synthesize")[0]
    monkeypatch.delattr(displacement, "_release")
    runner.run(job)
    assert not list(job.home.root.rglob(PLACES))


def test_places_that_are_lost_or_damaged_change_no_byte(perturbed):
    whole, lost, damaged = jobs = [perturbed(name) for name in ("whole", "lost", "damaged")]
    (lost.snapshot / FROZEN / PLACES).unlink()
    stored = bytearray((path := damaged.snapshot / FROZEN / PLACES).read_bytes())
    stored[1000] ^= 1
    path.write_bytes(stored)
    for job in jobs:
        runner.run(job)
    for name in ("data.parquet", "certificate.json"):
        assert {(job.release / name).read_bytes() for job in jobs} == {(whole.release / name).read_bytes()}
