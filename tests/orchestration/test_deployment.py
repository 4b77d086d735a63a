"""What can be checked of `make up` with no engine."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace
from urllib.error import HTTPError

import psycopg2
import pytest
import sqlalchemy as sa
from packaging.requirements import Requirement
from packaging.version import Version

from deploy import client, credentials, database, settings
from deploy.local import ROOT, LocalAirflow
from privgeo_airflow.stage import IMAGE
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger
from tests.orchestration import images
from tests.support import town
from tests.support.postgres import Postgres
from tests.support.programs import program

pytestmark = pytest.mark.slow


def write_settings(folder):
    (folder / "engine.sock").touch()
    return settings.write(folder / ".env", folder / "engine.sock")


def compose_config(folder):
    shutil.copy(ROOT / "docker-compose.yaml", folder)
    command = [program("docker-compose", conda="docker-compose"), "--profile", "*", "config", "--format", "json"]
    environment = {"HOME": str(folder), "DOCKER_HOST": f"unix://{folder}/engine.sock"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def test_secrets_are_random_private_and_made_once(tmp_path):
    (tmp_path / "other").mkdir()
    first, other = write_settings(tmp_path), write_settings(tmp_path / "other")

    assert write_settings(tmp_path) == first
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600
    assert all(first[name] != other[name] for name in first if not name.startswith("PRIVGEO_"))


def test_compose_has_no_default_password(tmp_path):
    assert not re.search(r"(PASSWORD|KEY|SECRET)(:-|})", (ROOT / "docker-compose.yaml").read_text())
    assert "run make up" in compose_config(tmp_path).stderr


def test_the_compose_file_is_valid_and_confines_each_service(tmp_path, monkeypatch):
    contracts = tmp_path / "our contracts"
    contracts.mkdir()
    monkeypatch.setenv("PRIVGEO_CONTRACTS", str(contracts))
    kept = write_settings(tmp_path)
    result = compose_config(tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    config = json.loads(result.stdout)
    services = config["services"]

    def holders(text):
        return {name for name, service in services.items() if text in json.dumps(service)}

    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1"]
    assert {service["image"] for service in services.values()} == {
        IMAGE,
        "privgeo-airflow:local",
        "postgres:17.6-bookworm",
    }
    assert set(services) - holders("healthcheck") == {"init", "privgeo"}
    assert holders("engine.sock") == {"scheduler"}
    assert holders(kept["POSTGRES_PASSWORD"]) == {"postgres", "init"}
    assert holders(kept["LEDGER_OWNER_PASSWORD"]) == {"privgeo", "init"}
    assert holders(kept["LEDGER_TASKS_PASSWORD"]) == {"scheduler", "init"}
    mounts = [(name, mount) for name, service in services.items() for mount in service.get("volumes", [])]
    whole_home = {name for name, mount in mounts if mount["source"] == "home" and not mount["volume"].get("subpath")}
    assert whole_home == {"init", "scheduler", "privgeo"}
    binds = [(name, mount) for name, mount in mounts if mount["source"] == str(contracts)]
    assert all(mount["read_only"] and mount["target"] == str(contracts) for _, mount in binds)
    assert [name for name, _ in binds].count("scheduler") == 1
    scheduler = services["scheduler"]["environment"]
    assert scheduler["PRIVGEO_HOME_VOLUME"] == config["volumes"]["home"]["name"]
    assert scheduler["PRIVGEO_NETWORK"] == config["networks"]["tasks"]["name"]
    assert config["networks"]["tasks"]["internal"]
    assert "api-server" in scheduler["no_proxy"].split(",")
    assert "ping()" in services["scheduler"]["healthcheck"]["test"][-1]
    assert "init" in dict(binds)


def test_off_linux_the_socket_to_mount_is_the_virtual_machines(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "sys", SimpleNamespace(platform="darwin"))

    assert write_settings(tmp_path)["PRIVGEO_DOCKER_SOCKET"] == f"'{settings.VIRTUAL_MACHINE_SOCKET}'"


def test_tasks_reach_the_local_api_server_past_a_proxy(tmp_path):
    environment = LocalAirflow(tmp_path, 1, {"NO_PROXY": "intranet"}).environment

    assert environment["no_proxy"] == environment["NO_PROXY"] == "intranet,127.0.0.1"


def test_contracts_that_cannot_be_read_stop_the_start(tmp_path):
    environment = {"PRIVGEO_CONTRACTS": str(tmp_path / "hidden"), "PRIVGEO_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "deploy.initialise"]

    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)

    assert result.returncode == 1
    assert f"cannot read {tmp_path / 'hidden'}" in result.stderr


def test_the_password_of_a_new_env_file_opens_the_old_database():
    postgres = Postgres()
    try:
        url = sa.make_url(postgres.url("postgres"))
        script = (ROOT / "deploy" / "password.sql").read_text().replace("ROLE postgres", f"ROLE {url.username}")
        command = [postgres.bin / "psql", "-v", "ON_ERROR_STOP=1", postgres.url("postgres")]
        subprocess.run(command, input=script, text=True, env={"POSTGRES_PASSWORD": "it's new"}, check=True)

        psycopg2.connect(postgres.url("postgres"), password="it's new").close()
        with pytest.raises(psycopg2.OperationalError, match="password"):
            psycopg2.connect(postgres.url("postgres"))
    finally:
        postgres.remove()


def test_the_client_finds_a_dag_that_is_not_among_the_first_fifty(monkeypatch):
    names, asked = [f"privgeo_{number:03}" for number in range(120)], []

    def api(url, *request):
        path = url.removeprefix("airflow/api/v2")
        asked.append(path)
        if path == "/dags":
            return json.dumps({"dags": [{"dag_id": name} for name in names[:50]], "total_entries": len(names)})
        if path.startswith("/dags/") and len(asked) < 3:  # it is not parsed yet
            raise HTTPError(url, 404, "Not Found", None, None)
        return json.dumps({"access_token": "token", "dag_id": names[-1]})

    monkeypatch.setattr(client, "fetch", api)
    monkeypatch.setattr(client, "PATIENCE_S", 5)
    monkeypatch.setattr(client, "POLL_S", 0)

    client.Client("airflow", "admin", "password").wait_for_dag(names[-1])

    assert asked[1:] == [f"/dags/{names[-1]}"] * 2


@pytest.mark.parametrize(("system", "machine", "has_newest"), [("darwin", "x86_64", False), ("darwin", "arm64", True)])
def test_the_lock_gives_an_intel_mac_a_cryptography_that_has_a_wheel_for_it(system, machine, has_newest):
    pins = [Requirement(line) for line in (ROOT / "requirements.lock").read_text().splitlines()]
    platform = {"sys_platform": system, "platform_machine": machine}

    (pin,) = [pin for pin in pins if pin.name == "cryptography" and pin.marker.evaluate(platform)]

    assert (Version(str(pin.specifier).removeprefix("==")) >= Version("49")) == has_newest


def test_the_workflows_pass_actionlint():
    workflows = list((ROOT / ".github" / "workflows").iterdir())
    command = [program("actionlint", conda="actionlint"), *workflows]

    result = subprocess.run(command, capture_output=True, text=True, check=False)

    assert workflows
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("image", ["tasks", "airflow"])
def test_an_image_gets_all_that_the_wheel_is_built_from_and_no_secret(image):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {project["project"]["readme"], *project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]}

    assert needed | {"pyproject.toml", "requirements.lock", "privgeo_tasks/cli.py"} <= set(images.copied(image))
    assert not [name for name in images.context_files() if name.startswith((".env", ".venv", ".git", "tests"))]
    assert ("USER", "privgeo") in images.instructions(image)


@pytest.mark.parametrize("image", ["tasks", "airflow"])
def test_an_image_builds_without_buildx(image):
    steps = [f"{keyword} {' '.join(rest.split())}" for keyword, rest in images.instructions(image)]

    assert not [step for step in steps if re.match("(COPY|RUN) --", step)]


def test_each_database_role_can_do_its_work_and_no_more_also_after_a_restore(tmp_path, home, postgres):
    passwords = credentials.passwords(*credentials.ROLES)
    urls = {role: database.role_url(postgres.url("postgres"), role, passwords) for role in credentials.ROLES}
    database.prepare(postgres.url("postgres"), passwords)
    town.release(town.write(tmp_path), replace(home, ledger_url=urls["ledger_tasks"]))
    dump = subprocess.check_output([postgres.bin / "pg_dump", "-Fc", postgres.url("ledger")])
    subprocess.run([postgres.bin / "dropdb", "--maintenance-db", postgres.url("postgres"), "ledger"], check=True)
    database.prepare(postgres.url("postgres"), passwords)
    restore = [postgres.bin / "pg_restore", "-d", postgres.url("ledger"), "--clean", "--single-transaction"]
    subprocess.run(restore, input=dump, check=True)
    assert town.privgeo("ledger", "verify", PRIVGEO_LEDGER_URL=urls["ledger_owner"]).returncode == 0

    def refusal(url, statement=None):
        with pytest.raises(psycopg2.Error) as error, closing(psycopg2.connect(url)) as connection:
            connection.cursor().execute(statement or "SELECT")
        return str(error.value)

    entry = "INSERT INTO ledger_entries VALUES ('town', 99, '', '{}', '', '', '')"
    for statement in ("UPDATE ledger_entries SET facts = ''", "DELETE FROM ledger_entries", "TRUNCATE ledger_entries"):
        assert "permission denied" in refusal(urls["ledger_tasks"], statement)
    assert "must be owner" in refusal(urls["ledger_tasks"], "ALTER TABLE ledger_entries DISABLE TRIGGER append_only")
    assert "row-level security" in refusal(urls["ledger_tasks"], entry.format("raised"))
    assert "permission denied" in refusal(urls["ledger_page"], entry.format("charged"))
    assert "permission denied" in refusal(urls["ledger_page"], "SELECT FROM ledger_fingerprints")
    assert "permission denied" in refusal(urls["airflow"].removesuffix("airflow") + "ledger")
    assert "permission denied" in refusal(urls["ledger_tasks"].removesuffix("ledger") + "airflow")
    with pytest.raises(InputError, match=r"permission denied.*Check the role"):
        town.release(town.write(tmp_path), replace(home, ledger_url=urls["ledger_page"]), label="read-only")
    database.prepare(postgres.url("postgres"), passwords)  # as every `make up` does
    with Ledger(urls["ledger_owner"]) as owner, Ledger(urls["ledger_page"]) as page:
        owner.raise_cap("town", 5, None, "approved")
        assert page.account("town").epsilon == 5
