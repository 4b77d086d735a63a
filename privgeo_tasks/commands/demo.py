"""`privgeo demo`: a release of the bundled example."""

from importlib.resources import files
from pathlib import Path

from privgeo_tasks.commands import options, showing


def demo(as_json: options.AsJson = False) -> None:
    """Release the bundled example, house sales in King County."""
    job = options.requested_job(Path(str(files("privgeo_examples") / "king-county.yaml")))
    showing.release_with_progress(job, compare_source=False)  # a demo that an earlier version promoted still stands
    showing.show_release(job, as_json)
