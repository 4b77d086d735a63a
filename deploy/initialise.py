"""What `make up` runs before Airflow starts: databases, roles, tables, logins and the key. Safe to repeat."""

import os
import subprocess
from pathlib import Path

from deploy import credentials, database
from privgeo_tasks.home import Home
from privgeo_tasks.privacy.keys import Key

if __name__ == "__main__":
    database.prepare(os.environ["POSTGRES_URL"], os.environ)
    Key.load(Home.locate())
    credentials.write_logins(Path(os.environ["AIRFLOW_HOME"]), os.environ)
    subprocess.run(["airflow", "db", "migrate"], check=True)
