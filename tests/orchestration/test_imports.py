"""Seven tasks pay for start-up seven times."""

import re

import pytest

from privgeo_tasks.workspace.stages import READ_RECORDS, STAGES
from tests.support import town

UNUSED = {"airflow", "alembic", "distributed", "geopandas", "pandas", "pyogrio", "scipy.stats", "sklearn", "torch"}
USED_ONLY_BY = {
    "jinja2": {"gate"},
    "privgeo_tasks.confidential": set(READ_RECORDS),
    "privgeo_tasks.readers.parquet": {"ingest"},
    "privgeo_tasks.synthesis": {"perturb", "synthesize"},
    "pyarrow": set(STAGES) - {"allocate"},
}


@pytest.mark.slow
def test_a_stage_imports_only_what_it_uses(tmp_path, home):
    contract = town.write(tmp_path)
    town.privgeo("ledger", "migrate")

    for stage in STAGES:
        result = town.privgeo("stage", stage, contract, PYTHONVERBOSE="1")
        diverted = (home.root / "diagnostics" / "town" / "all" / stage / "output.txt").read_text()
        imported = set(re.findall(r"^import '([\w.]+)'", result.stderr + diverted, re.M))

        assert result.returncode == 0
        assert f"privgeo_tasks.pipeline.stages.{stage}" in imported
        assert not imported & (UNUSED | {name for name, users in USED_ONLY_BY.items() if stage not in users}), stage
