"""A throwaway Postgres server that has the PostGIS extension."""

import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from tests.support.postgres import Postgres
from tests.support.programs import IS_ROOT, TOOLS


class PostGIS(Postgres):
    def _run(self, name, *arguments):
        if name == "initdb":
            with FileLock(TOOLS / "install.lock"):
                self.bin = _with_postgis(self.bin)
        super()._run(name, *arguments)


def _with_postgis(bin_folder):
    """The folder of a server's programs: these, with the extension installed if need be, or else conda-forge's."""

    def has_extension(folder):
        if not (folder / "pg_config").exists():
            return False
        shared = subprocess.run([folder / "pg_config", "--sharedir"], capture_output=True, text=True, check=True)
        return Path(shared.stdout.strip(), "extension", "postgis.control").exists()

    conda = TOOLS / "postgis"
    if not has_extension(bin_folder) and IS_ROOT and bin_folder.match("/usr/lib/postgresql/*/bin"):
        package = f"postgresql-{bin_folder.parent.name}-postgis-3"
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-y", "-qq", package, f"{package}-scripts"], check=True)
    if has_extension(bin_folder):
        return bin_folder
    if not has_extension(conda / "bin") and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-qy", "-p", conda, "-c", "conda-forge", "postgis"], check=True)
    assert has_extension(conda / "bin"), "The tests need PostGIS. Install it, or put micromamba on PATH."
    return conda / "bin"
