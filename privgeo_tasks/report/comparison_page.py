"""The custodian's own page, with the records beside their release. It is exact, so it is never published."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from privgeo_tasks import checkpoints
from privgeo_tasks.columns.records import Records, stride_for
from privgeo_tasks.common import wording
from privgeo_tasks.common.arrays import Counts
from privgeo_tasks.contract import Column
from privgeo_tasks.ledger import Booking
from privgeo_tasks.measurements.trips import ends_m
from privgeo_tasks.methods import method_of
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.report import charts, flows, layers, maps
from privgeo_tasks.report.binning import Binning
from privgeo_tasks.report.choropleth import Choropleth
from privgeo_tasks.scores.comparison import ExactComparison
from privgeo_tasks.scores.rulers import Ruler
from privgeo_tasks.workspace.job import Job

VERTICES_MEASURED = 20_000


def chart_ruler(name: str, column: Column, sample: Records) -> Ruler:
    """The gate's ruler for a column, with a further edge at each of its chart's."""
    ruler, present = Ruler.of(name, column, sample), charts.ordinary(column, sample.values[name])
    if ruler.edges is None or not len(present):
        return ruler
    cuts = Binning.of(column, present).cuts
    return Ruler.at(name, np.union1d(ruler.edges, cuts[cuts > ruler.edges[0]]), ruler.counts_missing)


def page_facts(
    job: Job,
    booking: Booking,
    release: WrittenRelease,
    sample: Records,
    rulers: Mapping[str, Ruler],
    real: ExactComparison,
) -> dict[str, Any]:
    """What comparison.html shows. `sample` is of the release."""
    columns = {name: release.columns[name] for name in rulers}
    end = job.contract.destination
    both = [layers.real_layer(real, release.frame), layers.released_layer(job, release, sample)]
    return {
        "dataset": job.dataset,
        "label": job.label,
        "status": booking.status,
        "block": booking.judgements[-1].facts["verdicts"][-1]["reason"] if booking.status == "blocked" else None,
        "is_on_layer": bool(job.contract.place_on),
        "tally": real.tally,
        "has_changed": real.has_changed,
        "real_rows": real.rows,
        "rows": release.rows,
        "is_sampled": len(real.sample) < real.rows or len(sample) < release.rows,
        "drawing": _drawing(job, release, both, columns, real),
        "movement": _movement(job, real, *both),
        "flows": end and {"Real": flows.draw_flows(*ends_m(end, real.sample)), "Released": flows.flow_map(job)},
        "grids": real.grids,
        "distances": real.distances,
        "lumped": real.lumped,
        "real_summaries": {
            name: charts.summarise(column, real.sample.values[name]) for name, column in columns.items()
        },
        "charts": [
            charts.chart(name, column, sample.values[name], _reference(rulers[name], counts))
            for (name, column), counts in zip(columns.items(), real.histograms, strict=True)
        ],
    }


def _drawing(
    job: Job, release: WrittenRelease, both: list[maps.MapLayer], columns: Mapping[str, Column], real: ExactComparison
) -> dict[str, Any]:
    """The data of the two maps, and the places in which they differ most."""
    places: Sequence[Mapping[str, Any]] = real.places
    if areas := Choropleth.of(job.contract, release):
        counts = real.histograms[list(columns).index(areas.area)][1:], areas.released_counts()
        both, columns, places = list(map(areas.layer, both, counts)), areas.columns, areas.furthest_off(*counts)
    return maps.draw(release.frame, both, columns, layers.public_layers(release.frame)) | {"places": places}


def _movement(job: Job, real: ExactComparison, theirs: maps.MapLayer, ours: maps.MapLayer) -> dict[str, str]:
    """How far the release lies from the records, as labelled distances."""
    if not method_of(job.contract).keeps_features:
        directions = ("west to east", "south to north")
        return {
            f"Mean shift of the points, {way}": wording.length(m)
            for way, m in zip(directions, real.shifts_m, strict=True)
        }
    noise = checkpoints.NOISE_FACTS.load_or(job, {})
    if not noise:
        return {}
    told = {"The noise moves half of the vertices by over": noise["typical_displacement_m"]}
    if len(ours.records) == ours.rows and bool(theirs.outlines) == bool(ours.outlines):
        vertices_m = theirs.xy_m[:: stride_for(len(theirs.xy_m), VERTICES_MEASURED)]
        median_m, high_m = np.quantile(KDTree(ours.xy_m).query(vertices_m)[0], [0.5, 0.95])
        told["From a real vertex to the nearest released one, median"] = median_m
        told["The same, for 95% of them, at most"] = high_m
    return {name: wording.length(metres) for name, metres in told.items()}


def _reference(ruler: Ruler, counts: Counts) -> charts.Reference:
    """A real histogram, as the marks that a chart draws over the release's bars."""
    edges = None if ruler.edges is None else np.append(ruler.edges, np.nextafter(ruler.edges[-1], np.inf))
    return charts.Reference(edges, counts[1:].astype(float), np.zeros(len(counts) - 1))
