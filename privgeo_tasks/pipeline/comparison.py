"""`privgeo compare`: hands a release to the confidential side, and its exact figures to the custodian's page."""

from pathlib import Path
from typing import Any

from privgeo_tasks import checkpoints
from privgeo_tasks.common import files
from privgeo_tasks.confidential.comparison import compare_exactly
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger, admission
from privgeo_tasks.release import preview
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.report import comparison_page, page
from privgeo_tasks.scores.comparison import ComparisonLayout
from privgeo_tasks.scores.rulers import add_up
from privgeo_tasks.workspace.job import Job


def write_comparison(job: Job, path: Path | None = None) -> Path:
    """Write the page, readable by its owner only, and return its path."""
    path = path or files.private_folder(job.diagnostics / "compare") / "comparison.html"
    page.check_name(path, job.home)
    text = page.render("comparison.html", **compare(job))
    with files.atomic(path) as draft:
        draft.touch(mode=0o600)
        draft.write_bytes(text.encode())
    return path


def compare(job: Job) -> dict[str, Any]:
    """The facts of the page. It spends nothing, and suits a blocked release too."""
    with Ledger.of(job.home) as ledger:
        if booking := ledger.booking(job):
            admission.check_not_withdrawn(booking)
        if not booking or "score" not in booking.outputs or not checkpoints.PREVIEW.path(job).exists():
            raise InputError(f"{job.home.root} has no release {job.label!r} of {job.dataset!r}. Run it first.")
        release = WrittenRelease.of(job)
        if not release.rows:
            raise InputError(f"The release {job.label!r} is empty, so there is nothing to compare.")
        sample = preview.load(job, release.columns)
        columns = {
            name: release.columns[name] for name in filter(None, [*job.contract.columns, job.contract.source.area])
        }
        rulers = {name: comparison_page.chart_ruler(name, column, sample) for name, column in columns.items()}
        layout = ComparisonLayout(release.frame, rulers)
        released = add_up(release.scan(layout.count))
        real = compare_exactly(job, ledger, columns, layout, released, preview.row_limit(len(columns)))
    return comparison_page.page_facts(job, booking, release, sample, rulers, real)
