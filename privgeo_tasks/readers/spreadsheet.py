"""A sheet of a workbook. Each cell keeps the type that it has in the sheet."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.readers import archive, cells, headers
from privgeo_tasks.readers.layer import BATCH_ROWS, SourceLayer, choose_layer

MAX_UNZIPPED_BYTES = 2 << 30  # a sheet is held in memory


def open_layer(path: Path, source: Source) -> SourceLayer:
    sheet = _choose_sheet(path, source)
    top = _top_rows(sheet)
    if not top:
        raise InputError(f"The sheet {sheet.name!r} of {path.name} is empty.")
    header_row = headers.find_header(top, source)
    names = top[header_row]

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        positions = {name: names.index(name) for name in columns}
        # The rows start at the top of the sheet, and the columns at the first that is used.
        rows = islice(sheet.iter_rows(empty_as_none=True), header_row + 1, None)
        while chunk := list(islice(rows, BATCH_ROWS)):
            arrays = {name: cells.to_array([row[at] for row in chunk], source, name) for name, at in positions.items()}
            yield cells.without_blank_rows(pa.record_batch(arrays))

    return SourceLayer(path.name, names, batches)


def _choose_sheet(path: Path, source: Source) -> CalamineSheet:
    """Return the sheet that is named, or else the only one whose header names the location."""
    if is_zipfile(path):
        with ZipFile(path) as zipped:
            archive.refuse_oversized(zipped.infolist(), MAX_UNZIPPED_BYTES, path.name)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [choose_layer(book.sheet_names, source, path.name)] if source.layer else book.sheet_names
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise ValueError(str(error)) from error
    tops = {name: top for name, sheet in sheets.items() if (top := _top_rows(sheet))}
    located = [name for name, top in tops.items() if any(headers.names_location(row, source) for row in top)]
    return sheets[choose_layer(located or list(tops or sheets), source, path.name)]


def _top_rows(sheet: CalamineSheet) -> list[list[str]]:
    rows = islice(sheet.iter_rows(), headers.MAX_TITLE_ROWS) if sheet.height else ()
    return [[str(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in row] for row in rows]
