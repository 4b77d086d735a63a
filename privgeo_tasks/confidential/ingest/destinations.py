"""Reading where trips end, and what can be wrong with that."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from pyproj import CRS

from privgeo_tasks.columns.reading import is_placeholder, read_coordinates
from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.confidential.ingest.tally import Tally
from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.destination import Destination
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.projection import parse_crs
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.readers import headers
from privgeo_tasks.readers.layer import SourceLayer
from privgeo_tasks.readers.problems import MAX_BAD_SHARE
from privgeo_tasks.readers.source import TO_WKB

TO_X, TO_Y = "to x", "to y"  # of a batch
NOT_POINTS, INSIDE, SWAPPED = "destinations not points", "destinations inside", "destinations inside if swapped"
ADVICE = (
    "If the rows are trips, give where each starts as its location, and where it ends as a column of type point, "
    "under geometry.method: synthesize."
)


def wanted_columns(end: Destination) -> dict[str, str]:
    """The source's names of the columns that hold the destination, by ours."""
    return dict(zip((TO_X, TO_Y) if end.declared.x else (TO_WKB,), end.source_columns, strict=True))


def check_geometry_column(end: Destination, source: Source, layers: Sequence[SourceLayer], crs: CRS) -> None:
    """Refuse a geometry column of destinations that is the origins' own, or is in another CRS than `crs`."""
    key = f"columns.{end.name}"
    for layer in () if end.declared.x else layers:
        if layer.geometry and not source.x and headers.matching([layer.geometry], end.name):
            raise InputError(f"{key}: it is the main geometry of {layer.name}. Name the origins' in source.geometry.")
        for name in headers.matching(layer.crs_by_column, end.name):
            if (stored := layer.crs_by_column[name]) and parse_crs(stored, f"The CRS of {name!r}") != crs:
                raise InputError(
                    f"{key}: it is not in the CRS of the origins, {crs.name!r}. Give both ends in one CRS."
                )


def read(contract: Contract, territory: Territory, batch: Mapping[str, pa.Array], counts: Tally) -> tuple[Floats, Mask]:
    """Return a batch's destinations, as a row of x and a row of y in the source's CRS, and which of them lie inside."""
    if TO_WKB in batch:
        x, y, counts.rows[NOT_POINTS] = wkb.to_points(batch[TO_WKB])
    else:
        x, y, counts.destination = read_coordinates(batch[TO_X], batch[TO_Y], contract.source)
    x = np.where(is_placeholder(x, y), np.nan, x)
    inside = territory.contains(x, y)
    counts.rows[INSIDE] = int(np.count_nonzero(inside))
    counts.rows[SWAPPED] = int(np.count_nonzero(territory.contains(y[~inside], x[~inside])))
    return np.array([x, y]), inside


def misreading(end: Destination, counts: Tally) -> str | None:
    """Why the destinations seem to have been misread, if they do."""
    key, read = f"columns.{end.name}", counts.rows["read"]
    if counts.rows[NOT_POINTS] > MAX_BAD_SHARE * read:
        return f"{key}: it holds more than single points. Give the point at which each trip ends."
    if cause := counts.destination.misreading(read, "not numbers. Check that `x` and `y` name the coordinates."):
        return f"{key}: {cause}"
    if counts.rows[SWAPPED] > counts.rows[INSIDE]:
        return f"{key}: x and y look swapped: more trips end in the extent with them exchanged. x is the longitude."
    if not counts.rows[INSIDE]:
        return f"{key}: no trip ends in the extent. Check `extent` and source.crs, which holds for both ends."
    return None
