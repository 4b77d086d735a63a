"""Programs that the tests need: found on the machine, else installed with apt or micromamba."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".venv" / "tools"
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


def program(name, apt=None, conda=None, also_in=()):
    """`also_in` holds globs of folders that a package uses and PATH lacks."""

    def find():
        folders = [str(folder) for pattern in also_in for folder in Path("/").glob(pattern)]
        return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *folders, str(TOOLS / name / "bin")]))

    TOOLS.mkdir(parents=True, exist_ok=True)
    with FileLock(TOOLS / "install.lock"):
        if not find() and apt and IS_ROOT and shutil.which("apt-get"):
            subprocess.run(["apt-get", "update", "-qq"], check=True)
            subprocess.run(["apt-get", "install", "-y", "-qq", apt], check=True)
        if not find() and conda and shutil.which("micromamba"):
            subprocess.run(["micromamba", "create", "-qy", "-p", TOOLS / name, "-c", "conda-forge", conda], check=True)
    assert find(), f"The tests need {name}. Install {apt or conda}, or put micromamba on PATH."
    return Path(find())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
