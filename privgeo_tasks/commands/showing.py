"""What the custodian sees of a release: its progress, and then its result."""

import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from privgeo_tasks.commands import startup
from privgeo_tasks.workspace.stages import STAGES

if TYPE_CHECKING:
    from privgeo_tasks.pipeline.series import Series
    from privgeo_tasks.workspace.job import Job


def release_with_progress(job: "Job", compare_source: bool = True, series: "Series | None" = None) -> None:
    """Run a job, with a progress bar on a terminal or plain lines in a log, and then print its exact counts."""
    from privgeo_tasks.pipeline import runner

    startup.load_arrow_without_pandas()
    if job.has_begun and not (series and job.label in series.ran_ahead):
        print(f"{job.label!r} has begun, so it keeps the records that it began with.", file=sys.stderr)
    on_terminal = sys.stderr.isatty()
    reached: list[str] = []
    with typer.progressbar(
        STAGES, label=job.label, file=sys.stderr, hidden=not on_terminal, show_eta=False, item_show_func=lambda it: it
    ) as bar:

        def show_stage(name: str) -> None:
            bar.current_item = name
            bar.update(1 if reached else 0)
            reached.append(name)
            if not on_terminal:
                print(f"[{len(reached)}/{len(STAGES)}] {name}", file=sys.stderr)

        try:
            if series:
                series.run(job, show_stage)
            else:
                runner.run(job, show_stage, compare_source)
            bar.update(1)
        except KeyboardInterrupt:
            print("\nStopped. The same command resumes, and spends nothing twice.", file=sys.stderr)
            raise
        finally:
            if len(reached) > 1 and job.tally_file.exists():
                heading = "\n" * on_terminal + "Confidential, for you only:"
                print(heading, *job.tally_file.read_text(encoding="utf-8").splitlines(), sep="\n  ", file=sys.stderr)


def show_release(job: "Job", as_json: bool) -> None:
    """Print a promoted release's guarantee and files."""
    certificate = job.certificate()
    paths = {path.name: str(path) for path in sorted(job.release.iterdir())}
    left_out = show_exports_left_out(job)
    if as_json:
        summary = {key: certificate[key] for key in ("dataset", "label", "rows", "guarantee", "verdicts")}
        print(json.dumps({"status": "promoted", **summary, "files": paths, "exports_left_out": left_out}, indent=2))
        return
    checks = ", ".join(verdict["check"] for verdict in certificate["verdicts"])
    print(f"Promoted {job.dataset}/{job.label}: {certificate['rows']:,} features. Passed: {checks}.")
    print(certificate["guarantee"]["statement"], *paths.values(), sep="\n  ")


def show_exports_left_out(job: "Job") -> dict[str, str]:
    """Say why each export that failed is missing from the release, and return those reasons."""
    reasons = job.exports_left_out()
    for reason in reasons.values():
        print(reason, file=sys.stderr)
    return reasons


def show_dry_run(jobs: Sequence["Job"], as_json: bool) -> None:
    """Print what each job would read, and the budget that it would leave."""
    from privgeo_tasks.pipeline.dry_run import preview_budget

    previews = preview_budget(jobs)
    if as_json:
        print(json.dumps([vars(preview) for preview in previews], indent=2))
        return
    for preview in previews:
        budget = f"budget left {preview.left:.1%}, afterwards {preview.left_after:.1%}"
        problem = [f"Would fail: {preview.problem}"] if preview.problem else []
        print(f"{preview.label} ({preview.status}): {budget}", *preview.extracts, *problem, sep="\n  ")
    print("Nothing was read or spent.")


def show_faults(faults: Sequence[str], all_well: str, as_json: bool) -> None:
    """Print the result of a verification, and exit: with 1 if there are faults."""
    text = "\n".join(f"FAILED {fault}" for fault in faults) or f"Verified. {all_well}"
    print(json.dumps({"verified": not faults, "faults": faults}, indent=2) if as_json else text)
    raise typer.Exit(1 if faults else 0)
