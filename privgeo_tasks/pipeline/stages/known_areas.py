"""What stage 4 tells the attribute model of areas and published tables, which stage 3 has paid for."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from privgeo_tasks import checkpoints
from privgeo_tasks.checkpoints.tables import load_tables
from privgeo_tasks.columns.records import Records
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.polygons import Polygons
from privgeo_tasks.synthesis.attributes.known import CodedAreas, Known, KnownTable
from privgeo_tasks.workspace.job import Job


def with_areas(known: Known, job: Job, frame: Frame, modelled: Collection[str]) -> Known:
    """Add the area that locates the records, the tables by modelled columns, and the areas that those cross."""
    contract = job.contract
    tables = [
        KnownTable(measured.table.keys, measured.noisy_counts.astype(float), math.sqrt(measured.table.noise.variance))
        for measured, _ in load_tables(job, frame)
        if (names := set(measured.table.keys) - frame.areas.keys()) and names <= set(modelled)
    ]
    wanted = {contract.source.area, *(name for table in tables for name in table.names)}
    given = {name: column for name, column in frame.area_columns.items() if name in wanted}
    coded = CodedAreas(contract.source.area, frame.anchors_m) if contract.source.area else None
    return replace(known, given={**known.given, **given}, areas=coded, tables=[*known.tables, *tables])


def with_area_codes(rows: Records, areas: Mapping[str, Polygons]) -> Records:
    """Give released rows their code in each layer: the one that they were drawn with, or else that of their point."""
    values = dict(rows.values)
    for name, layer in areas.items():
        values[name] = values.pop(checkpoints.AREA_CODE) if layer.locates_records else layer.codes(rows.x_m, rows.y_m)
    return replace(rows, values=values)
