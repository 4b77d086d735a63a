"""`make rehearse` runs the Dockerfile's install steps with no engine, each image in a clean virtual environment."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from docker.utils import exclude_paths

ROOT = Path(__file__).parents[2]
# What each image must then be able to do.
CHECKS = {
    "tasks": "privgeo demo && grep -q 'opacus.: true' $PRIVGEO_HOME/releases/*/all/certificate.json && dask --version",
    "airflow": "airflow db migrate && airflow dags reserialize && airflow dags details privgeo_king-county-sales",
}


def context_files():
    patterns = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    return sorted(name for name in exclude_paths(str(ROOT), patterns) if (ROOT / name).is_file())


def instructions(image):
    """Those of the base stage and of this one, as (keyword, rest)."""
    stage, found = None, []
    for keyword, rest in re.findall(r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.M):
        stage = rest.split()[-1] if keyword == "FROM" else stage
        found += [(keyword, rest)] if stage in ("base", image) else []
    return found


def copied(image):
    """The files that the image copies, each to the same path under its working folder."""
    sources = [word for keyword, rest in instructions(image) if keyword == "COPY" for word in rest.split()[:-1]]
    return [name for name in context_files() if name.split("/")[0] in sources]


def folder_modes(image):
    """The owner and mode of /root, and of each folder that the Dockerfile makes."""
    folders = {"/root": ("0", 0o700)}  # as the base image has it
    uid = next(rest for keyword, rest in instructions(image) if rest.startswith("PRIVGEO_UID=")).partition("=")[2]
    for command in " && ".join(rest for keyword, rest in instructions(image) if keyword == "RUN").split("&&"):
        match command.split():
            case ["install", "-d", "-m", mode, "-o", "privgeo", "-g", _, *paths]:
                folders |= dict.fromkeys(paths, (uid, int(mode, 8)))
            case ["chmod", mode, path] if path in folders:
                folders[path] = folders[path][0], int(mode, 8)
    return folders


def rehearse(image, folder):
    venv.create(folder / "venv", with_pip=True)
    workdir = folder / "opt/privgeo"
    for name in copied(image):
        (workdir / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, workdir / name)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PRIVGEO", "AIRFLOW"))}
    environment["PATH"] = f"{folder / 'venv/bin'}:/usr/bin:/bin"
    for keyword, rest in instructions(image):
        if keyword == "ARG":
            environment.setdefault(*rest.split("=", 1))
        elif keyword == "ENV":
            pairs = [pair for pair in rest.split() if not pair.startswith("OPENBLAS_")]  # the machine's own stay
            environment |= dict(pair.replace("=/", f"={folder}/").split("=", 1) for pair in pairs)
        elif keyword == "RUN" and rest.startswith(("pip ", "python ")):  # the others make the user, and need root
            subprocess.run(rest, shell=True, cwd=workdir, env=environment, check=True)
    environment["PRIVGEO_CONTRACTS"] = str(ROOT / "examples")
    subprocess.run(f"pip check && {CHECKS[image]}", shell=True, cwd=folder, env=environment, check=True)
    print(f"The steps of the {image} image work.", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or CHECKS:
        with tempfile.TemporaryDirectory() as scratch:
            rehearse(name, Path(scratch))
