import json
import shutil

import geopandas
import pytest

from privgeo_tasks.common import files
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import replay
from privgeo_tasks.release import certificate, geoparquet, verification
from tests.support import town


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    return town.release(town.write(folder), town.new_home(folder / "home")).release


@pytest.fixture
def copy(published, tmp_path):
    return shutil.copytree(published, tmp_path / "copy")


def edit_certificate(folder, change):
    edited = json.loads((folder / "certificate.json").read_text())
    change(edited)
    files.write_json(folder / "certificate.json", edited)


def test_a_stranger_verifies_a_release_with_no_home(copy, tmp_path):
    assert town.privgeo("verify", copy, PRIVGEO_HOME=str(tmp_path / "none")).returncode == 0
    assert not (tmp_path / "none").exists()

    (copy / "report.html").write_text("All is well.")
    result = town.privgeo("verify", copy)

    assert (result.returncode, result.stdout) == (1, "FAILED files: report.html does not match its SHA-256.\n")


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda edited: edited["guarantee"].update(epsilon=0.9), "over the claimed 0.9"),
        (lambda edited: edited["guarantee"].update(delta=1e-9), "over the claimed 1"),
        (lambda edited: edited["guarantee"].update(statement="ε=0.1"), "wording"),
        (lambda edited: edited["measurements"][-1].update(scale=1.0), "more than was charged"),
        (lambda edited: edited["measurements"][-1].update(scale=-1.0), "no noise"),
        (lambda edited: edited["charges"].pop(), "no charge for"),
        (lambda edited: edited["sha256"].pop("data.parquet"), "not in the certificate"),
        (lambda edited: edited.update(rows=1), "number of features"),
        (lambda edited: edited.pop("charges"), "damaged"),
    ],
)
def test_a_false_certificate_is_named(copy, change, fault):
    edit_certificate(copy, change)

    assert fault in " ".join(verification.faults(copy))


def test_bad_geometry_is_found_even_under_a_matching_digest(copy):
    data = geopandas.read_parquet(copy / "data.parquet")
    data.set_geometry(data.translate(1, 0)).to_parquet(copy / "data.parquet")
    digest = files.digest_file(copy / "data.parquet")
    edit_certificate(copy, lambda edited: edited["sha256"].update({"data.parquet": digest}))

    assert "inside the extent" in " ".join(verification.faults(copy))


def state(home):
    with Ledger(home.ledger_url) as ledger:
        return ledger.history("town"), sorted(home.root.rglob("data.parquet"))


def test_replay_rebuilds_every_byte_from_a_moved_source_and_leaves_nothing(tmp_path, either_database):
    town.release(town.write(tmp_path / "first"))
    shutil.move(tmp_path / "first", tmp_path / "moved")
    before = state(either_database)

    result = town.privgeo("replay", tmp_path / "moved" / "town.yaml")

    assert result.returncode == 0, result.stderr
    assert state(either_database) == before


def test_replay_refuses_other_records(tmp_path):
    job = town.release(town.write(tmp_path))
    town.write(tmp_path, table=town.records(6001))

    with pytest.raises(InputError, match="other records"):
        replay.replay(job)


def test_a_replay_that_differs_names_the_libraries_that_do(tmp_path, monkeypatch):
    job, versions = town.release(town.write(tmp_path)), certificate.versions()
    monkeypatch.setattr(certificate, "versions", lambda: versions | {"pyarrow": "99"})
    monkeypatch.setattr(geoparquet, "NOTICE", "as another version would write it")

    with pytest.raises(PrivgeoError, match=f"differs in .*data.parquet.* pyarrow was {versions['pyarrow']}, and is 99"):
        replay.replay(job)
