"""Policy for every DAG, and the folder of contracts."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.local import ROOT, LocalAirflow
from privgeo_airflow import catalogue
from privgeo_tasks.contract import load_contract
from privgeo_tasks.workspace.stages import STAGES
from tests.support import town

EXAMPLES = sorted((ROOT / "examples").glob("*.yaml"))


def parse(folder, home, **settings):
    environment = LocalAirflow(folder / "airflow", 1, {"PRIVGEO_HOME": str(home.root), **settings}).environment
    command = [sys.executable, "-P", Path(__file__).with_name("parse.py")]
    return json.loads(subprocess.check_output(command, env=environment, text=True).splitlines()[-1])


@pytest.mark.slow
def test_a_task_builds_only_its_own_dag(tmp_path, home):
    dag_id = "privgeo_king-county-sales"

    assert list(parse(tmp_path, home, _AIRFLOW_PARSING_CONTEXT_DAG_ID=dag_id)["dags"]) == [dag_id]


@pytest.mark.slow
def test_every_example_is_a_dag_that_keeps_the_policy_and_parses_without_data(tmp_path, home):
    parsed = parse(tmp_path, home)

    assert parsed["errors"] == {}
    assert set(parsed["dags"]) == {f"privgeo_{load_contract(path).dataset}" for path in EXAMPLES}
    for dag_id, dag in parsed["dags"].items():
        assert "within a cap of ε=" in dag["doc"]
        assert "privgeo" in dag["tags"]
        assert "| Over the cap | Trigger again with a smaller ε" in dag["doc"]
        assert ("with its switch releases" in dag["doc"]) == dag["is_scheduled"]
        assert dag["params"] == ["label", *["start", "end"] * dag["is_scheduled"], "epsilon"]
        assert not dag["catchup"]
        assert dag["starts_paused"] == dag["is_scheduled"]
        assert list(dag["tasks"]) == list(STAGES)
        for position, (stage, task) in enumerate(dag["tasks"].items()):
            assert task == {
                "after": list(STAGES[:position][-1:]),
                "operator": "StageOperator",
                "retries": 2,
                "has_timeout": True,
                "trigger_rule": "all_success",  # an `all_done` leaf, or a skip, turns a blocked run green
                "skips_on": [],
                "templated": [],
                "returns_output": False,
                "mounts_tmp": False,
                "inlets": [dag_id] if stage == "gate" else [],
                "outlets": [dag_id] if stage == "gate" else [],
            }
    in_examples = [touch for touch in parsed["touched"] if str(ROOT / "examples") in touch]
    assert in_examples
    assert all(".yaml" in touch for touch in in_examples)
    assert not [touch for touch in parsed["touched"] if str(home.root) in touch or not touch.startswith("open ")]
    assert not {"geopandas", "shapely", "pyproj", "pyogrio", "pyarrow", "scipy"} & set(parsed["modules"])


def test_two_contracts_for_one_dataset_get_no_dag_and_are_both_named(tmp_path, monkeypatch):
    for name, dataset in (("a.yaml", "town"), ("b.YML", "town"), ("c.yml", "other"), (".c.yml", "other")):
        (tmp_path / name).write_text(json.dumps(town.declared({"dataset": dataset})))
    (tmp_path / "empty.yaml").touch()
    (tmp_path / "folder.yaml").mkdir()
    monkeypatch.setenv("PRIVGEO_CONTRACTS", str(tmp_path))

    found = catalogue.read()

    assert list(found.contracts) == [tmp_path / "c.yml"]
    empty, folder, shared = found.problems
    assert "empty.yaml" in empty
    assert "folder.yaml" in folder
    assert f"{tmp_path / 'a.yaml'} and {tmp_path / 'b.YML'} share the dataset 'town'" in shared


def test_a_missing_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVGEO_CONTRACTS", str(tmp_path / "nowhere"))

    assert "nowhere, which is not a folder" in catalogue.read().problems[0]
