"""report.html: one offline page, made from the certificate, the released data and noisy checkpoints."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from privgeo_tasks import checkpoints
from privgeo_tasks.common import wording
from privgeo_tasks.forecast.spending import parts_of
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.release import contents, preview
from privgeo_tasks.release.promise import Promise
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.report import charts, layers, maps, page, words
from privgeo_tasks.workspace.job import Job


def render_report(job: Job, certificate: dict[str, Any]) -> str:
    """The text of a release's report.html."""
    contract, release = job.contract, WrittenRelease.of(job)
    sample = preview.load(job, release.columns)
    layer = layers.released_layer(job, release, sample)
    measured = _noisy_histograms(job)
    model = checkpoints.MODEL.load(job)
    lost = certificate["thresholds_tried"][-1].get("lost", ())
    gated = [_among_present(score, lost) for score in certificate["scores"] if score["band"] is not None]
    rough = [words.subject(score["subject"]) for score in gated if score["band"] > words.WIDE_BAND]
    links = vars(model) | {"are_lost": contents.LINKS_LOST in certificate["warnings"]}
    charges = [Charge(**charge) for charge in certificate["charges"]]
    return page.render(
        "report.html",
        **certificate,
        promise=Promise.of(contract, certificate["geometry"], certificate["guarantee"]["lifetime_cap"]),
        uses=words.uses(contract, charges, certificate["geometry"].get("typical_displacement_m"), links),
        drawing=maps.draw([layer], release.columns),
        drawn=len(layer.records),
        geometry_facts=words.geometry_facts(certificate["geometry"]),
        charts=[
            charts.chart(name, column, sample.values[name], measured.get(name))
            for name, column in release.columns.items()
        ],
        gauges=_gauges(gated),
        spatial=[words.joint_score(score) for score in certificate["spatial_scores"]],
        widest_band=max((score["band"] for score in gated), default=0),
        rough=words.listed(rough) if len(rough) < len(gated) else None,
        wide_band=words.WIDE_BAND,
        spending=parts_of(charges, contract.privacy.epsilon),
    )


def _noisy_histograms(job: Job) -> dict[str, charts.Reference]:
    return {
        name: charts.Reference(
            None if histogram.edges is None else np.array(histogram.edges, float),
            *np.broadcast_arrays(np.array(histogram.noisy_counts, float), histogram.sigma),
        )
        for name, histogram in checkpoints.HISTOGRAMS.load(job).items()
    }


def _among_present(score: dict[str, Any], lost: Collection[str]) -> dict[str, Any]:
    """A score as the gate reads it: in shares of the values that are not null."""
    share = 1 if score["subject"] in lost else score["present_share"] or 1
    return score | {key: score[key] / share for key in ("noisy_distance", "sigma", "band")}


def _gauges(scores: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """For each gated score, a bar as long as its band, with the score and its noise marked on it."""
    widest = max((score["band"] for score in scores), default=1)
    reach = np.array([-charts.WHISKER_SIGMAS, 0, charts.WHISKER_SIGMAS])
    return [
        {
            "subject": words.subject(score["subject"]),
            "band_length": round(100 * score["band"] / widest, 1),
            "mark": charts.Mark(
                *np.clip(100 * (score["noisy_distance"] + reach * score["sigma"]) / widest, 0, 100).round(1)
            ),
            "reading": f"{wording.percent(max(score['noisy_distance'], 0))} ≤ {wording.percent(score['band'])}",
        }
        for score in scores
    ]
