import os

import pytest

# Importing Airflow would otherwise set up logging, a home and a database for the whole test process.
os.environ["_AIRFLOW__AS_LIBRARY"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not item.config.getoption("--long"):
        pytest.skip("runs with --long")
