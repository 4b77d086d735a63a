"""A generated town's records, a contract for them, and the ways to release it."""

import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks.contract import load_contract
from privgeo_tasks.pipeline import runner
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job

PRIVGEO = Path(sys.executable).with_name("privgeo")
KEY = "5a" * 32

CONTRACT = {
    "dataset": "town",
    "source": {"path": "town.parquet", "x": "lon", "y": "lat", "crs": "EPSG:4326"},
    "extent": [10.6, 59.85, 10.9, 60.0],
    "privacy": {"epsilon": 1, "delta": 1e-6, "unit": "record", "budget": {"epsilon": 4, "delta": 1e-5}},
    "columns": {
        "price": {"type": "integer", "bounds": [0, 1000]},
        "size": {"type": "number", "bounds": [0, 300]},
        "kind": {"type": "category", "values": ["NO", "NA", "007"]},
    },
}


def records(rows=6000, seed=0):
    """Three districts. Price follows size and place, and kind follows place. `day` spans 2024."""
    rng = np.random.default_rng(seed)
    district = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    size = rng.gamma(6, 14, rows).clip(10, 290).round(1)
    return pa.table(
        {
            "lon": (np.array([10.70, 10.78, 10.82])[district] + rng.normal(0, 0.015, rows)).round(6),
            "lat": (np.array([59.91, 59.95, 59.89])[district] + rng.normal(0, 0.008, rows)).round(6),
            "price": (size * (2 + district) + rng.normal(0, 30, rows)).clip(0, 1000).astype(np.int64),
            "size": size,
            "kind": np.array(["NO", "NA", "007"])[np.where(rng.random(rows) < 0.8, district, rng.choice(3, rows))],
            "day": np.datetime64("2024-01-01") + rng.integers(366, size=rows),
            "owner": rng.integers(max(rows // 2, 1), size=rows),
        }
    )


def declared(changes=None):
    """The contract, with `changes` by dotted key. None removes a key."""
    contract = copy.deepcopy(CONTRACT)
    for dotted, value in (changes or {}).items():
        *parents, key = dotted.split(".")
        section = contract
        for parent in parents:
            section = section.setdefault(parent, {})
        section[key] = copy.deepcopy(value)
        if value is None:
            del section[key]
    return contract


def write(folder, changes=None, table=None):
    """Write the records and their contract. Returns the contract's path."""
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(records() if table is None else table, folder / "town.parquet")
    (folder / "town.yaml").write_text(json.dumps(declared(changes)))
    return folder / "town.yaml"


def new_home(folder, key=KEY):
    folder.mkdir(parents=True)
    (folder / "key").write_text(key)
    return Home.locate(folder)


def job(contract_file, home=None, **request):
    return Job.request(home or Home.locate(), load_contract(contract_file), **request)


def release(contract_file, home=None, **request):
    """Run the pipeline in this process. Returns the job."""
    requested = job(contract_file, home, **request)
    runner.run(requested)
    return requested


def privgeo(*arguments, **environment):
    """Run the real command."""
    command = [PRIVGEO, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
