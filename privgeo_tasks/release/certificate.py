"""The content of certificate.json. All of it comes from the contract, the ledger's entries and noisy scores."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from privgeo_tasks import __version__, checkpoints
from privgeo_tasks.contract.gate import Thresholds
from privgeo_tasks.ledger import Account, Booking
from privgeo_tasks.privacy import accounting, recomputing
from privgeo_tasks.release import contents, tables
from privgeo_tasks.release.promise import Promise
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.workspace.job import Job

FORMAT = 1
LIBRARIES = ("numpy", "scipy", "pyarrow", "pyproj", "shapely")


def versions() -> dict[str, str]:
    """The versions of privgeo, of Python and of the libraries that shape a release."""
    return {"privgeo": __version__, "python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def make_certificate(job: Job, account: Account, booking: Booking, digests: Mapping[str, str]) -> dict[str, Any]:
    """The certificate of a release that has passed the gate. `digests` are those of its files."""
    contract, release, scores = job.contract, WrittenRelease.of(job), checkpoints.SCORES.load(job)
    judgement = booking.judgements[-1]
    thresholds = Thresholds(**judgement.facts["thresholds"])
    bands = scores.gated(thresholds)
    facts = checkpoints.NOISE_FACTS.load_or(job, {}) | checkpoints.REPAIR_FACTS.load_or(job, {})
    cap = judgement.facts["cap"]
    model = checkpoints.MODEL.load(job)
    return {
        "format": FORMAT,
        "dataset": job.dataset,
        "label": job.label,
        "window": job.window and job.window.as_text(),
        "period": contents.period(contract, job.window, read_on=booking.reserved_at[:10]),
        "issued_at": judgement.recorded_at,
        "guarantee": {
            **Promise.of(contract, facts, cap).as_json(),
            "epsilon": booking.epsilon,
            "delta": booking.delta,
            "composed_epsilon": accounting.composed_epsilon(booking.charges, booking.delta),
            "neighbours": account.neighbours,
            "lifetime_cap": cap,
            "cap_is_per_window": contract.windows_are_disjoint,
            "recomputed_by_opacus": judgement.facts["opacus"],
        },
        "rows": release.rows,
        "crs": release.frame.source_crs,
        "working_crs": release.frame.working_crs,
        "extent": release.frame.extent,
        "geometry": job.contract.geometry.model_dump(exclude_none=True) | facts,
        "columns": {name: column.model_dump(exclude_none=True) for name, column in release.columns.items()},
        **({"rules": list(contract.rules)} if contract.rules else {}),
        **tables.certified(job, release.frame),
        "clamping": contents.clamping(release.columns, contract.columns, model.value_ranges),
        "warnings": contents.warnings(scores, thresholds, model.empty_domains),
        **({"unmeasured_links": model.unmeasured_pairs} if model.unmeasured_pairs else {}),
        "terms": {key: value for key, value in contract.terms().items() if key != "columns"},
        "output": contract.output.model_dump(mode="json"),
        "charges": [asdict(charge) for charge in booking.charges],
        "measurements": recomputing.with_scales(booking.charges, booking.measurements),
        "scores": [asdict(score) | {"band": bands.get(score)} for score in scores.distances],
        "spatial_scores": scores.spatial_entries(thresholds),
        "verdicts": judgement.facts["verdicts"],
        "thresholds_tried": [
            entry.facts["thresholds"] | {"passed": entry.facts["passed"]} for entry in booking.judgements
        ],
        "ledger_entry": {"number": judgement.number, "hash": judgement.hash},
        "versions": judgement.facts["versions"],
        "sha256": dict(digests),
    }
