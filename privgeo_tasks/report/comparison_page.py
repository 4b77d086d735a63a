"""The custodian's own page, with the records beside their release. It is exact, so it is never published."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts
from privgeo_tasks.contract import Column
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.report import charts, layers, maps
from privgeo_tasks.scores.comparison import ExactComparison
from privgeo_tasks.scores.rulers import Ruler
from privgeo_tasks.workspace.job import Job


def chart_ruler(name: str, column: Column, sample: Records) -> Ruler:
    """The gate's ruler for a column, with a further edge at each of its chart's."""
    ruler, released = Ruler.of(name, column, sample), sample.values[name]
    present = np.sort(released[~np.isnan(released)])
    if ruler.edges is None or not len(present):
        return ruler
    return Ruler.at(name, np.union1d(ruler.edges, charts.even_edges(column, present)), ruler.counts_missing)


def page_facts(
    job: Job, release: WrittenRelease, sample: Records, rulers: Mapping[str, Ruler], real: ExactComparison
) -> dict[str, Any]:
    """What comparison.html shows. `sample` is of the release."""
    columns = {name: release.columns[name] for name in rulers}
    both = [layers.real_layer(real, release.frame), layers.released_layer(job, release, sample)]
    return {
        "dataset": job.dataset,
        "label": job.label,
        "tally": real.tally,
        "has_changed": real.has_changed,
        "real_rows": real.rows,
        "rows": release.rows,
        "is_sampled": len(real.sample) < real.rows or len(sample) < release.rows,
        "drawing": maps.draw(both, columns),
        "grids": real.grids,
        "distances": real.distances,
        "charts": [
            charts.chart(name, column, sample.values[name], _reference(rulers[name], counts))
            for (name, column), counts in zip(columns.items(), real.histograms, strict=True)
        ],
    }


def _reference(ruler: Ruler, counts: Counts) -> charts.Reference:
    """A real histogram, as the marks that a chart draws over the release's bars."""
    edges = None if ruler.edges is None else np.append(ruler.edges, np.nextafter(ruler.edges[-1], np.inf))
    return charts.Reference(edges, counts[1:].astype(float), np.zeros(len(counts) - 1))
