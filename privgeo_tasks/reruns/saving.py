"""Writing rows that are no release to a user's file, with a notice of what they are."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa

from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.release import geoparquet, output_file
from privgeo_tasks.workspace import destinations
from privgeo_tasks.workspace.home import Home


def save(
    rows: pa.Table,
    notice: str,
    frame: Frame,
    output: Path,
    check_replaced: Callable[[Sequence[Path]], None] = lambda paths: None,
) -> None:
    """Write the rows in the format that the suffix names. Formats that can hold a notice get this one."""
    layout = rows.schema.with_metadata(rows.schema.metadata | {b"privgeo": notice.encode()})
    with output_file.writing(output, output.stem, check_replaced, frame) as data:
        batches = rows.to_batches(PARTITION_ROWS)
        geoparquet.write(data, layout, (dict(zip(layout.names, each.columns, strict=True)) for each in batches))


def check_folder(folder: Path) -> None:
    """Refuse a folder in which files cannot or must not be written. It need not exist yet."""
    destinations.refuse_among_releases(folder / "file", Home.locate())
    if not destinations.is_writable(folder / "file" if folder.exists() else folder):
        raise InputError(f"Cannot write in {folder}. Name a folder that you can write to, with --output.")
