"""Replicates, samples, mock rows and rehearsals, for every kind of release."""

import shutil

import geopandas
import numpy as np
import pyarrow.parquet as pq
import pytest

from privgeo_tasks import api
from privgeo_tasks.contract import load_contract
from privgeo_tasks.release.geometry_check import published_geometry_fault
from privgeo_tasks.release.rules_check import rules_fault
from privgeo_tasks.release.verification import faults
from privgeo_tasks.reruns import mock, rehearsal, saving, tuning
from privgeo_tasks.reruns.published import Published
from privgeo_tasks.reruns.replicates import replicates_of
from privgeo_tasks.reruns.sample import sample_rows
from tests.reruns.kinds import KINDS
from tests.support import town


def assert_is_like(path, release, contract, window):
    """The file has the release's columns and types, lies in its extent and window, and obeys its rules."""
    assert pq.read_schema(path).equals(release.rows.schema)
    assert published_geometry_fault(path, release.frame, "independent") is None
    assert rules_fault(path, contract.rules, contract.columns) is None
    if contract.released_time:
        first, last = window.clock_range(contract.timezone)
        assert geopandas.read_parquet(path)[contract.released_time].between(first, last).all()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_release_can_be_run_again(kind, tmp_path, monkeypatch, home, long):
    monkeypatch.setattr(tuning, "REPLICATES", 3 if long else 1)
    (inputs := tmp_path / "inputs").mkdir()
    contract_file, window = kind(inputs)
    contract, rng = load_contract(contract_file), np.random.default_rng(0)
    folder = shutil.copytree(town.release(contract_file, window=window).release, tmp_path / "received")
    release, frame = Published.open(folder), mock.mock_frame(contract)

    saving.save(mock.mock_rows(contract, window, frame, 300, rng), mock.NOTICE, frame, tmp_path / "mock.parquet")
    assert_is_like(tmp_path / "mock.parquet", release, contract, window)
    assert published_geometry_fault(tmp_path / "mock.parquet", frame, contract.geometry.topology) is None
    if long or not contract.geometry.may_drop_records:
        _, rehearsed, *tables = rehearsal.rehearse(contract, window, len(release.rows), tmp_path / "rehearsal", rng)
        assert_is_like(rehearsed, release, contract, window)
        assert len(tables) == len(contract.tables)

    shutil.rmtree(inputs)
    shutil.rmtree(home.root)
    east = api.Release(folder).interval(lambda rows: rows.geometry.bounds.minx.mean())
    assert east.low <= east.estimate <= east.high < east.low + 0.01
    for path in replicates_of(release):
        assert_is_like(path, release, contract, window)
        assert pq.read_metadata(path).num_rows == pytest.approx(len(release.rows), rel=0.1)
    if long or not contract.geometry.may_drop_records:
        saving.save(sample_rows(release, 50, rng), "", release.frame, tmp_path / "sample.parquet")
        assert_is_like(tmp_path / "sample.parquet", release, contract, window)
        assert pq.read_metadata(tmp_path / "sample.parquet").num_rows == 50
    assert not faults(folder)
    assert not home.root.exists()
