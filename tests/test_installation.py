import os
import subprocess
import sys

import pytest

from tests.support import town
from tests.support.programs import ROOT


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_and_from_a_git_url_with_the_core_alone(tmp_path):
    def run(*command, **environment):
        return subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)

    def succeed(*command, **environment):
        result = run(*command, **environment)
        assert result.returncode == 0, result.stderr
        return result.stdout

    succeed(sys.executable, "-m", "venv", "venv")
    pip, privgeo = tmp_path / "venv" / "bin" / "pip", tmp_path / "venv" / "bin" / "privgeo"
    succeed(pip, "wheel", "--no-deps", ROOT)

    for home, origin in (("wheel", next(tmp_path.glob("*.whl"))), ("git", f"git+{ROOT.as_uri()}")):
        succeed(pip, "install", "--no-compile", "--constraint", ROOT / "requirements.lock", origin)
        town.new_home(tmp_path / home)  # under a new key, the gate could block by chance
        assert "Promoted king-county-sales/all" in succeed(privgeo, "demo", PRIVGEO_HOME=home)
        succeed(pip, "uninstall", "--yes", "privgeo")

    assert not {"apache-airflow", "torch", "dask"} & set(succeed(pip, "list").split())
