"""A file of rows that a user names, in the format that its suffix stands for. It appears whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq
from pyproj import CRS

from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.projection import LONLAT
from privgeo_tasks.release import exports, geoparquet
from privgeo_tasks.release.exports.layer import Reprojection
from privgeo_tasks.workspace import destinations
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import DATA_NAME

PARQUET = "parquet"
FORMATS = {
    ".parquet": PARQUET,
    ".geoparquet": PARQUET,
    ".gpkg": "gpkg",
    ".geojson": "geojson",
    ".shp": "shapefile",
    ".fgb": "flatgeobuf",
    ".csv": "csv",
}


def checked_format(output: Path, home: Home) -> str:
    """Return the format that the path names, or refuse a path that cannot or must not be written."""
    destinations.refuse_among_releases(output, home)
    if output.suffix not in FORMATS or not destinations.is_writable(output):
        raise InputError(
            f"Cannot export to {output}. Name a file that ends in {', '.join(FORMATS)}, in a folder you can write to."
        )
    return FORMATS[output.suffix]


@contextmanager
def writing(
    output: Path, title: str, check_replaced: Callable[[Sequence[Path]], None], frame: Frame | None = None
) -> Iterator[Path]:
    """Yield a path to write GeoParquet to, which is then converted and moved to `output`.

    `check_replaced` may refuse the files that would be replaced. For GeoJSON, rows are taken from the CRS of `frame`
    to longitude and latitude. Without one they must be so already.
    """
    name = FORMATS[output.suffix]
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".") as scratch:
        yield (data := Path(scratch, DATA_NAME))
        if name == PARQUET:
            targets = {data: output}
        else:
            _convert(data, name, title, Reprojection.between(frame, LONLAT) if frame and name == "geojson" else None)
            copies = sorted(set(Path(scratch).iterdir()) - {data})
            targets = {path: output.with_name(output.stem + path.name.removeprefix(data.stem)) for path in copies}
        check_replaced([target for target in targets.values() if target.exists()])
        for path, target in targets.items():
            shutil.move(path, target)


def _convert(data: Path, name: str, title: str, reprojection: Reprojection | None) -> None:
    """Write a copy of the table beside it, in another format."""
    geometry = json.loads(pq.read_schema(data).metadata[b"geo"])["columns"][geoparquet.GEOMETRY]
    try:
        if len({kind.removeprefix("Multi") for kind in geometry["geometry_types"]}) > 1:
            raise exports.CannotHold("They have different kinds of geometry")
        exports.write_copy(name, data, title, reprojection or Reprojection(CRS.from_json_dict(geometry["crs"]), None))
    except exports.CannotHold as reason:
        raise InputError(f"{name} cannot hold these rows. {reason}. Export to .parquet, which can.") from None
