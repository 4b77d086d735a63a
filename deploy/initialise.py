"""What `make up` runs before Airflow starts: databases, roles, tables, logins and the key. Safe to repeat."""

import os
import subprocess
import sys
from pathlib import Path

from deploy import credentials, database
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.workspace.home import Home

if __name__ == "__main__":
    contracts = os.environ["PRIVGEO_CONTRACTS"]
    if not os.access(contracts, os.R_OK | os.X_OK):  # Airflow would start well, with no DAGs
        sys.exit(
            f"User {os.getuid()} cannot read {contracts}. Let it, or set PRIVGEO_CONTRACTS in .env to another folder."
        )
    database.prepare(os.environ["POSTGRES_URL"], os.environ)
    Key.load(Home.locate())
    credentials.write_logins(Path(os.environ["AIRFLOW_HOME"]), os.environ)
    subprocess.run(["airflow", "db", "migrate"], check=True)
