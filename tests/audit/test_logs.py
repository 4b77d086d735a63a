"""A task's log is the same for any records: all that they decide is whether ingestion refuses."""

import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from privgeo_tasks import cli
from privgeo_tasks.pipeline.stages import ingest
from privgeo_tasks.workspace.stages import STAGES
from tests.support import town


@pytest.fixture
def log_of(monkeypatch, capfd):
    """Runs stages as Airflow does, until one fails. Returns the exit code and all that was printed."""
    monkeypatch.setattr(cli.startup, "collect_garbage_rarely", lambda: None)
    monkeypatch.setattr(cli.startup, "load_arrow_without_pandas", lambda: None)

    def run(contract, stages=STAGES):
        for stage in stages:
            monkeypatch.setattr(sys, "argv", ["privgeo", "stage", stage, str(contract), "--pinned"])
            with pytest.raises(SystemExit) as ended:
                cli.main()
            if ended.value.code:
                break
        return ended.value.code, "".join(capfd.readouterr())

    return run


def with_rows(table, count, **values):
    return pa.concat_tables([table, pa.Table.from_pylist([table.to_pylist()[0] | values] * count, table.schema)])


def test_neighbours_log_the_same(tmp_path, monkeypatch, log_of):
    table, logs = town.records(), []
    for name, records in {"a": table, "b": with_rows(table, 1, price=10**9, kind="secret", size=None)}.items():
        monkeypatch.setenv("PRIVGEO_HOME", str(town.new_home(tmp_path / name).root))
        logs.append(log_of(town.write(tmp_path, table=records)))

    assert logs[0] == logs[1]
    assert logs[0][0] == 0 and "`gate` is done" in logs[0][1]


def test_every_refusal_of_a_source_logs_one_sentence(tmp_path, log_of):
    contract, table, logs = town.write(tmp_path, {"source.path": "extract-*"}), town.records(2000), set()

    def zipped(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("ward 7.csv", "lon,lat\n")
            archive.writestr("ward 9.csv", "lon,lat\n")

    sources = {
        "extract-a.parquet": lambda path: pq.write_table(with_rows(table, 200, kind="positive"), path),
        "extract-b.parquet": lambda path: pq.write_table(with_rows(table, 900, price=10**6), path),
        "extract-c.parquet": lambda path: pq.write_table(table.slice(0, 20), path),
        "extract-d.parquet": lambda path: pq.write_table(table.slice(0, 0), path),
        "extract-of-ward-7.csv": lambda path: path.write_bytes(b"lon,lat\n\xff\xfe"),
        "extract-e.zip": zipped,
    }
    causes = set()
    for name, write in sources.items():
        write(tmp_path / name)
        logs.add(log_of(contract))
        causes.add(town.job(contract).error_file("ingest").read_text())
        (tmp_path / name).unlink()

    ((code, log),) = logs
    assert code == 2 and "nothing was spent" in log and "privgeo check" in log
    assert len(causes) == len(sources)


def test_a_promoted_label_does_not_read_its_source_again(tmp_path, log_of):
    contract = town.write(tmp_path, {"columns": None})
    first = log_of(contract)
    town.write(tmp_path, {"columns": None}, town.records().slice(1))

    assert log_of(contract) == first
    (tmp_path / "town.parquet").unlink()
    assert log_of(contract) == first


def test_a_readers_panic_is_not_logged(tmp_path, monkeypatch, log_of):
    class Panic(BaseException):
        pass

    def panic(*arguments):
        raise Panic("a secret cell")

    monkeypatch.setattr(ingest, "draft_snapshot", panic)

    code, log = log_of(town.write(tmp_path))

    assert code == 1 and "secret" not in log
