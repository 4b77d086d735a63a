"""A double of `docker compose`, for a machine with no engine. Run it as a program, with the command's arguments.

The real client first takes each command as far as it can, which is until it needs the engine. What `exec` or `run`
would start is then run under bubblewrap, with the mounts and the environment that docker-compose.yaml gives its
service. A named volume is a folder under COMPOSE_VOLUMES, and the host `postgres` is this machine, at PGPORT.
"""

import json
import os
import shutil
import subprocess
import sys
from itertools import dropwhile
from pathlib import Path

from tests.orchestration.engine import IMAGE_ENVIRONMENT, IMAGE_PATHS
from tests.support.programs import program

HOME = "/var/lib/privgeo"  # as the Dockerfile sets it


def programs():
    """The real client and bubblewrap, which are installed if need be."""
    return program("docker-compose", conda="docker-compose"), program("bwrap", apt="bubblewrap", conda="bubblewrap")


def client(*arguments):
    """Run the real client, with no engine to reach."""
    environment = {"HOME": str(Path.cwd()), "DOCKER_HOST": f"unix://{Path.cwd()}/no-engine"}
    command = [programs()[0], *arguments]
    return subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def service(name):
    return json.loads(client("--profile", "*", "config", "--format", "json").stdout)["services"][name]


def environment_of(settings):
    return {name: value.replace("@postgres/", "@127.0.0.1/") for name, value in settings["environment"].items()}


def mounts_of(settings):
    """The folder on this machine for each path in the service's container."""
    volumes = Path(os.environ["COMPOSE_VOLUMES"])
    return {mount["target"]: volumes / mount["source"] for mount in settings["volumes"]}  # a bind's source is absolute


def run_in(name, command, with_entrypoint):
    settings, postgres_bin = service(name), Path(shutil.which("pg_dump")).parent
    environment = IMAGE_ENVIRONMENT | {"PRIVGEO_HOME": HOME} | environment_of(settings)
    environment["PATH"] = f"{postgres_bin}:{environment['PATH']}"
    environment |= {"PGHOST": "127.0.0.1", "PGPORT": os.environ["PGPORT"]}
    environment["PGPASSWORD"] = environment.get("POSTGRES_PASSWORD", "")  # the image trusts its own container
    sandbox = [programs()[1], "--unshare-user", "--unshare-pid"]
    sandbox += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", settings.get("working_dir", "/")]
    for path in [*IMAGE_PATHS, postgres_bin.parent]:
        sandbox += ["--ro-bind-try", path, path]
    for target, source in mounts_of(settings).items():
        if not source.exists():  # a volume is made on its first use
            source.mkdir(parents=True)
        sandbox += ["--bind", source, target]
    entrypoint = (with_entrypoint and settings["entrypoint"]) or []
    return subprocess.run([*sandbox, *entrypoint, *command], env=environment).returncode


def main(arguments):
    if arguments[-1] == "build":  # how far the client gets depends on whether it finds buildx
        return client(*arguments, "--help").returncode
    if "no-engine" not in (refusal := client(*arguments).stderr):
        return refusal or "The client did not look for an engine."
    verb, *rest = arguments
    match verb, list(dropwhile(lambda word: word.startswith("-"), rest)):
        case "exec" | "run", [name, *command]:
            return run_in(name, command, with_entrypoint=verb == "run")
        case "cp", [source, destination]:
            name, path = source.split(":")
            folder = mounts_of(service(name))[HOME] / Path(path).relative_to(HOME)
            shutil.copytree(folder, Path(destination, folder.name))
        case "up", _:  # only Postgres's first start. The caller starts its server, and does the work of `init`
            password = service("postgres")["environment"]["POSTGRES_PASSWORD"]
            create = f"DROP ROLE IF EXISTS postgres; CREATE ROLE postgres SUPERUSER LOGIN PASSWORD '{password}'"
            return subprocess.run(["psql", "--quiet", "--command", create, "postgres"]).returncode
        case "port", _:
            pass
        case _:
            return f"The double cannot run {arguments}."
    return 0


if __name__ == "__main__":
    assert sys.argv[1] == "compose"
    sys.exit(main(sys.argv[2:]))
