"""Opening a job's source: the extracts of its window, in one CRS."""

from privgeo_tasks.columns import type_of
from privgeo_tasks.confidential.ingest import destinations
from privgeo_tasks.errors import InputError
from privgeo_tasks.methods import method_of
from privgeo_tasks.readers.opening import open_layers
from privgeo_tasks.readers.public_layers import coded_crs
from privgeo_tasks.readers.source import OpenSource, layer_crs
from privgeo_tasks.workspace.job import Job


def open_source(job: Job) -> OpenSource:
    """Open every file of the job's window, and refuse files whose CRSs differ."""
    source = job.contract.source.with_columns(job.contract.columns)
    if method_of(job.contract).moves_vertices:  # which must not let an arc's sweep decide its vertex count
        source = source.keeping_arcs()
    extracts = job.extracts()
    layers = open_layers(source, [file for extract in extracts for file in extract.files])
    # Identifying a CRS is slow, and a folder repeats one many times.
    spellings = {(str(layer.crs), layer.geometry): layer for layer in layers}
    first, *others = (
        [coded_crs(job.contract)] if source.area else (layer_crs(each, source) for each in spellings.values())
    )
    if any(crs != first for crs in others):
        raise InputError(f"The files that match {source.path} do not share one CRS.")
    numeric = [
        name for name, column in job.contract.columns.items() if type_of(column).is_quantity and not column.decimal
    ]
    if end := job.contract.destination:
        destinations.check_geometry_column(end, source, layers, first)
        numeric += end.source_columns if end.declared.x else []
    return OpenSource(source, layers, first, numeric, extracts, job.contract.timezone, job.contract.time_source)
