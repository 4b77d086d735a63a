"""Stage 4's use of areas and published tables, which stage 3 has paid for."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from privgeo_tasks import checkpoints
from privgeo_tasks.checkpoints.tables import load_tables
from privgeo_tasks.columns.records import Records
from privgeo_tasks.common import partitions
from privgeo_tasks.common.ragged import offsets_of
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.polygons import Polygons
from privgeo_tasks.synthesis.agreement import donors
from privgeo_tasks.synthesis.attributes.known import CodedAreas, Known, KnownTable
from privgeo_tasks.workspace.job import Job


def with_areas(known: Known, job: Job, frame: Frame, modelled: Collection[str]) -> Known:
    """Add the area that locates the records, the tables by modelled columns, and the areas in those or `keep`."""
    contract = job.contract
    tables = [
        KnownTable(measured.table.keys, tuple(map(measured.table.values, measured.table.keys)), counts.astype(float))
        for measured, counts in load_tables(job, frame)
        if (names := set(measured.table.keys) - frame.areas.keys()) and names <= set(modelled)
    ]
    wanted = {contract.source.area, *contract.kept_areas, *(name for table in tables for name in table.names)}
    given = {name: column for name, column in frame.area_columns.items() if name in wanted}
    coded = CodedAreas(contract.source.area, frame.anchors_m) if contract.source.area else None
    return replace(known, given={**known.given, **given}, areas=coded, tables=[*known.tables, *tables])


def with_area_codes(rows: Records, areas: Mapping[str, Polygons]) -> Records:
    """Give released rows their code in each layer: the one that they were drawn with, or else that of their point."""
    values = dict(rows.values)
    for name, layer in areas.items():
        values[name] = values.pop(checkpoints.AREA_CODE) if layer.locates_records else layer.codes(rows.x_m, rows.y_m)
    return replace(rows, values=values)


def agree_with_tables(job: Job, frame: Frame, seed: int) -> None:
    """Rewrite the attributes of those drawn rows that make a count differ from its published table."""
    areas, paths = frame.areas.keys(), checkpoints.ATTRIBUTES.paths(job)
    targets = [(measured.table, counts) for measured, counts in load_tables(job, frame) if measured.table.keys - areas]
    if not (targets and paths):
        return
    keys = sorted({key for table, _ in targets for key in table.keys})
    parts = [partitions.read(path, keys) for path in paths]
    values = {key: np.concatenate([part[key] for part in parts]) for key in keys}
    chosen = donors(values, targets, areas, np.random.default_rng(seed))

    # Whole rows are held only for the donors, and for one partition at a time.
    starts = offsets_of(np.array([len(part[keys[0]]) for part in parts]))
    movers = np.flatnonzero(chosen != np.arange(len(chosen)))
    copied, which = np.unique(chosen[movers], return_inverse=True)
    spans = list(zip(paths, starts, starts[1:], strict=False))
    pieces = [partitions.read_table(path).take(copied[(copied >= a) & (copied < b)] - a) for path, a, b in spans]
    copies = pa.concat_tables(pieces)
    for path, start, end in spans:
        part, is_here = (
            {name: each.copy() for name, each in partitions.read(path).items()},
            (movers >= start) & (movers < end),
        )
        for name in part.keys() - areas:
            part[name][movers[is_here] - start] = copies[name].to_numpy()[which[is_here]]
        partitions.write(path, part)
