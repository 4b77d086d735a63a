"""Stage 4: attributes, for the geometry of stage 3."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from privgeo_tasks import checkpoints
from privgeo_tasks.columns.records import Records, sample_rows
from privgeo_tasks.common import partitions
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms.displacement import placed_as_released
from privgeo_tasks.confidential.mechanisms.domains import find_domains
from privgeo_tasks.confidential.mechanisms.tables import TableOracle
from privgeo_tasks.geo.polygons import Polygons
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements.trips import given_numbers
from privgeo_tasks.methods import method_of
from privgeo_tasks.pipeline.stages.known_areas import agree_with_tables, with_area_codes, with_areas
from privgeo_tasks.synthesis.attributes import summary
from privgeo_tasks.synthesis.attributes.known import Known
from privgeo_tasks.synthesis.attributes.learning import learn
from privgeo_tasks.synthesis.attributes.model import Model
from privgeo_tasks.synthesis.attributes.ruling import Ruling
from privgeo_tasks.workspace.job import Job

SAMPLE_ROWS = 1 << 16


def run(job: Job, ledger: Ledger) -> None:
    """Find undeclared domains, learn the attribute model, and draw values for every released row."""
    frame, located = checkpoints.FRAME.load(job), checkpoints.LOCATIONS.paths(job)
    curator = Curator(job, ledger, "synthesize")
    contract, areas = curator.contract, frame.areas

    found = find_domains(curator)
    columns = {name: found[name].column if name in found else column for name, column in contract.columns.items()}
    ruling = Ruling.of(job.contract, job.window, columns)
    columns, modelled = dict(ruling.columns), ruling.modelled
    known = Known(constraints=ruling.constraints, given=given_numbers(contract, frame.bounds_m))
    known = with_areas(known, job, frame, modelled)
    size, model = checkpoints.LOCATIONS.count_rows(job), None
    if columns and size:
        if method_of(contract).keeps_features:
            curator = placed_as_released(curator, frame)
        sample = sample_rows(_read_geometry, located, size, SAMPLE_ROWS)
        sample = with_area_codes(sample, {name: layer for name, layer in areas.items() if name in known.given})
        rng = np.random.default_rng(curator.seed("fitting"))
        with threadpool_limits(1):  # sums taken in another order could change a drawn value
            oracle = TableOracle(curator, {**modelled, **known.given})
            model = learn(oracle, ruling.for_model(contract), modelled, sample, size, rng, known)

    checkpoints.ATTRIBUTES.save(
        job, len(located), partial(_draw, model, ruling, areas, located, curator.seed("attributes"))
    )
    agree_with_tables(job, frame, curator.seed("agreement"))
    checkpoints.COLUMNS.save(job, {**columns, **frame.area_columns})
    checkpoints.COLUMN_DISTANCES.save(job, ruling.expected_distances(summary.expected_distances(model)))
    checkpoints.HISTOGRAMS.save(job, summary.noisy_histograms(model))
    checkpoints.MODEL.save(job, summary.describe(model, found))


def _read_geometry(stride: int, path: Path) -> Records:
    """Read released rows. Any column beyond their position and size is a given one."""
    part = partitions.read(path)
    x_m, y_m, size = part.pop("x_m"), part.pop("y_m"), part.pop("size", None)
    return Records(x_m, y_m, part, size).every(stride)


def _draw(
    model: Model | None, ruling: Ruling, areas: Mapping[str, Polygons], located: list[Path], seed: int, index: int
) -> partitions.Columns:
    """Draw one partition's attributes, and look up its areas."""
    rows = with_area_codes(_read_geometry(1, located[index]), areas)
    rng = np.random.default_rng([seed, index])
    drawn = ruling.apply(model.draw(rows, rng), summary.expected_distances(model), rng) if model else {}
    return drawn | {name: rows.values[name] for name in areas}
