"""What the custodian sees of a release: its progress, and then its result."""

import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import typer

from privgeo_tasks.commands import startup
from privgeo_tasks.common import files
from privgeo_tasks.workspace.stages import STAGES

if TYPE_CHECKING:
    from privgeo_tasks.workspace.job import Job


def release_with_progress(job: "Job", compare_source: bool = True) -> None:
    """A bar on a terminal, and plain lines in a log. Then the exact counts, which only the custodian may see."""
    from privgeo_tasks.pipeline import runner

    startup.load_arrow_without_pandas()
    if job.has_begun:
        print(f"{job.label!r} has begun, so it keeps the records that it began with.", file=sys.stderr)
    on_terminal = sys.stderr.isatty()
    reached: list[str] = []
    with typer.progressbar(
        STAGES,
        label=job.label,
        file=sys.stderr,
        hidden=not on_terminal,
        show_eta=False,
        item_show_func=lambda _: reached[-1] if reached else None,
    ) as bar:

        def show_stage(name: str) -> None:
            reached.append(name)
            bar.update(int(len(reached) > 1))
            if not on_terminal:
                print(f"[{len(reached)}/{len(STAGES)}] {name}", file=sys.stderr)

        try:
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
    certificate: dict[str, Any] = files.read_json(job.release / "certificate.json")
    paths = {path.name: str(path) for path in sorted(job.release.iterdir())}
    left_out = certificate.get("exports_left_out", {})
    for reason in left_out.values():
        print(reason, file=sys.stderr)
    if as_json:
        summary = {key: certificate[key] for key in ("dataset", "label", "rows", "guarantee", "verdicts")}
        print(json.dumps({"status": "promoted", **summary, "files": paths, "exports_left_out": left_out}, indent=2))
        return
    checks = ", ".join(verdict["check"] for verdict in certificate["verdicts"])
    print(f"Promoted {job.dataset}/{job.label}: {certificate['rows']:,} features. Passed: {checks}.")
    print(certificate["guarantee"]["statement"], *paths.values(), sep="\n  ")


def show_dry_run(jobs: Sequence["Job"], as_json: bool) -> None:
    from privgeo_tasks.pipeline.dry_run import rehearse

    outlooks = rehearse(jobs)
    if as_json:
        print(json.dumps([vars(outlook) for outlook in outlooks], indent=2))
        return
    for outlook in outlooks:
        budget = f"budget left {outlook.left:.1%}, afterwards {outlook.left_after:.1%}"
        problem = [f"Would fail: {outlook.problem}"] if outlook.problem else []
        print(f"{outlook.label} ({outlook.status}): {budget}", *outlook.extracts, *problem, sep="\n  ")
    print("Nothing was read or spent.")


def show_faults(faults: Sequence[str], all_well: str, as_json: bool) -> None:
    """Exits with 1 if there are any."""
    text = "\n".join(f"FAILED {fault}" for fault in faults) or f"Verified. {all_well}"
    print(json.dumps({"verified": not faults, "faults": faults}, indent=2) if as_json else text)
    raise typer.Exit(1 if faults else 0)
