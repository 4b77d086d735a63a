"""A throwaway Postgres server on the loopback address."""

import secrets
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg2

from tests.support.programs import IS_ROOT, free_port, program


class Postgres:
    def __init__(self):
        initdb = program("initdb", apt="postgresql", conda="postgresql", also_in=["usr/lib/postgresql/*/bin"])
        self.bin = initdb.resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="privgeo-postgres-"))
        self.port, self.password = free_port(), secrets.token_hex(8)
        (self.folder / "password").write_text(self.password)
        if IS_ROOT:  # Postgres refuses to run as root
            shutil.chown(self.folder, "nobody")
        self._run("initdb", "-U", "privgeo", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "-l", "log", "-w", "-o", options, "start")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "-m", mode, "stop")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://privgeo:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with closing(psycopg2.connect(self.url("postgres"))) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, name, *arguments):
        command = [self.bin / name, "-D", self.folder / "data", *arguments]
        subprocess.run(command, cwd=self.folder, user="nobody" if IS_ROOT else None, check=True, capture_output=True)
