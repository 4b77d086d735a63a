"""GeoJSON, Shapefile and GeoPackage."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyogrio

from privgeo_tasks.confidential.sources.layer import Layer
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError


def open_layer(path: Path, source: Source) -> Layer:
    names = pyogrio.list_layers(path)[:, 0].tolist()
    if source.layer not in names and (source.layer or len(names) != 1):
        raise InputError(f"source.layer: write one of the layers of {path.name}: {', '.join(names)}.")
    info = pyogrio.read_info(path, layer=source.layer)
    geometry = (info["geometry_name"] or "wkb_geometry") if info["geometry_type"] else None

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        fields = [name for name in columns if name != geometry]
        with pyogrio.open_arrow(path, layer=source.layer, columns=fields, use_pyarrow=True) as (_, reader):
            yield from reader

    return Layer(path.name, info["fields"].tolist(), batches, geometry, info["crs"])
