"""`python -m deploy.demo` promotes the bundled example on the Airflow that `make up` started."""

import sys
from pathlib import Path

from deploy import credentials
from deploy.client import Client, fetch

DATASET = "king-county-sales"


def promote(api: Client) -> str:
    """Release the example, check that its report is served, and return the run's path."""
    api.wait_for_dag(f"privgeo_{DATASET}")
    run = api.trigger(f"privgeo_{DATASET}")
    if api.finish(run) != "success":
        sys.exit(f"The run failed: {api.url}{run}")
    report = f"{api.url}/ledger/{DATASET}/all/report.html"
    fetch(report, token=api.token)
    print(f"Promoted. The report is at {report}")
    return run


if __name__ == "__main__":
    settings = credentials.read(Path(".env"))
    promote(Client(f"http://127.0.0.1:{settings.get('PRIVGEO_PORT', 8080)}", "admin", settings["ADMIN_PASSWORD"]))
