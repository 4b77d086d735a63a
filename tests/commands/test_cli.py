"""The command as a whole."""

import subprocess
import sys


def test_help_loads_no_heavy_library():
    program = (
        "import sys; from privgeo_tasks.cli import app; app(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()

    assert {"backfill", "privgeo_tasks.commands.backfill"} <= set(words)
    assert not {"numpy", "pyarrow", "pydantic", "shapely", "sqlalchemy"} & set(words)
