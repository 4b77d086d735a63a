"""`privgeo demo`: a release of the bundled example."""

from importlib.resources import files
from pathlib import Path

from privgeo_tasks.commands.options import AsJson
from privgeo_tasks.commands.run import run


def demo(as_json: AsJson = False) -> None:
    """Release the bundled example, house sales in King County."""
    run(Path(str(files("privgeo_examples") / "king-county.yaml")), as_json=as_json)
