"""report.html: one offline page, made from the certificate, the released data and noisy checkpoints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyproj import CRS

from privgeo_tasks import checkpoints
from privgeo_tasks.contract import Contract
from privgeo_tasks.forecast.counts import CountErrors
from privgeo_tasks.forecast.spending import parts_of
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.release import contents, preview
from privgeo_tasks.release.promise import Promise
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.report import accuracy, charts, flows, layers, maps, page, words
from privgeo_tasks.report.choropleth import Choropleth
from privgeo_tasks.workspace.job import Job


def render_report(job: Job, certificate: dict[str, Any], is_rehearsal: bool = False) -> str:
    """The text of a release's report.html. That of a rehearsal says throughout that it has no guarantee."""
    contract, release = job.contract, WrittenRelease.of(job)
    sample = preview.load(job, release.columns)
    layer, coloured = layers.released_layer(job, release, sample), release.columns
    if areas := Choropleth.of(contract, release):
        layer, coloured = areas.layer(layer, areas.released_counts()), areas.columns
    drawing = maps.draw(release.frame, [layer], coloured, layers.public_layers(release.frame))
    measured = _noisy_histograms(job)
    model = checkpoints.MODEL.load(job)
    ranges = accuracy.error_ranges(certificate, contract, model.empty_domains)
    rough = [each.subject for each in ranges if each.band > words.WIDE_BAND]
    links = vars(model) | {"are_lost": contents.LINKS_LOST in certificate["warnings"]}
    charges = [Charge(**charge) for charge in certificate["charges"]]
    promise = Promise.of(contract, certificate["geometry"], certificate["guarantee"]["lifetime_cap"])
    return page.render(
        "report.html",
        **certificate,
        is_rehearsal=is_rehearsal,
        promise=promise,
        caution=words.caution(promise.epsilon, promise.delta),
        uses=words.uses(contract, charges, certificate["geometry"].get("typical_displacement_m"), links),
        drawing=drawing | {"countErrors": _count_errors(contract, charges, release.rows), "streets": page.STREET_MAPS},
        drawn=len(sample),
        crs_name=CRS(certificate["crs"]).name,
        geometry_facts=words.geometry_facts(certificate["geometry"]),
        charts=[
            charts.chart(name, column, sample.values[name], measured.get(name))
            for name, column in release.columns.items()
        ],
        flows=flows.flow_map(job),
        links=words.links(model, contract),
        checks=[words.CHECKS.get(verdict["check"], verdict["reason"]) for verdict in certificate["verdicts"]],
        ranges=ranges,
        ranking=accuracy.ranking(ranges),
        unlearnt=words.listed(model.empty_domains),
        lumped=words.listed([name for name in model.found_domains if not release.columns[name].is_ordered]),
        patterns=accuracy.patterns(certificate["spatial_scores"]),
        widest_band=max((each.band for each in ranges), default=0),
        rough=words.listed(rough) if len(rough) < len(ranges) else None,
        wide_band=words.WIDE_BAND,
        spending=parts_of(charges, contract.privacy.epsilon),
    )


def _count_errors(contract: Contract, charges: Sequence[Charge], rows: int) -> list[float] | None:
    """The typical error of a count of 1, 2, 4, 8 and so on synthetic points, between which the map interpolates."""
    if method_of(contract).keeps_features or contract.source.area:
        return None
    errors = CountErrors.of(contract, charges)
    return [round(errors.typical(2**power), 2) for power in range(rows.bit_length() + 1)]


def _noisy_histograms(job: Job) -> dict[str, charts.Reference]:
    return {
        name: charts.Reference(
            None if histogram.edges is None else np.array(histogram.edges, float),
            *np.broadcast_arrays(np.array(histogram.noisy_counts, float), histogram.sigma),
        )
        for name, histogram in checkpoints.HISTOGRAMS.load(job).items()
    }
