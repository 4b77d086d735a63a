"""A sheet of a workbook. Each cell keeps the type that it has in the sheet."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotLoaded,
    MergedCellsNotSupported,
)

from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.readers import archive, cells, headers, ods_merges, sheet_styles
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
        rows = _rows_as_shown(path, sheet, header_row + 1)
        while chunk := list(islice(rows, BATCH_ROWS)):
            yield pa.record_batch(
                {name: cells.to_array([row[at] for row in chunk], source, name) for name, at in positions.items()}
            )

    return SourceLayer(path.name, names, batches)


def _rows_as_shown(path: Path, sheet: CalamineSheet, first_row: int) -> Iterator[list[Any]]:
    """Yield the rows that are not blank, with a merged cell in each of its rows, and with zeros that a format adds."""
    # The rows start at the top of the sheet, and the columns at the first that is used.
    left = sheet.start[1] if sheet.start else 0
    widths, merged = (defaultdict[int, list[tuple[int, int]]](list) for _ in range(2))
    for (row_number, column), width in sheet_styles.padded_widths(path, sheet.name).items():
        widths[row_number] += [(column - left, width)] if 0 <= column - left < sheet.width else []
    for (top, column), (bottom, _) in _merged_ranges(path, sheet):
        if top >= first_row and 0 <= column - left < sheet.width:
            merged[top].append((column - left, bottom))
    held: dict[int, tuple[Any, int]] = {}  # by column: a merged cell's value, and its last row
    for number, row in islice(enumerate(sheet.iter_rows(empty_as_none=True)), first_row, None):
        if not (type(row[0]) is float or any(cell is not None and str(cell).strip() for cell in row)):
            continue
        if widths or merged:
            for at, width in widths.get(number, ()):
                if isinstance(cell := row[at], int | float) and not cell % 1:
                    row[at] = f"{cell:0{width}.0f}"
            held |= {at: (row[at], bottom) for at, bottom in merged.get(number, ())}
            for at, (value, bottom) in held.items():
                row[at] = value if number <= bottom else row[at]
        yield row


def _merged_ranges(path: Path, sheet: CalamineSheet) -> list[ods_merges.CellRange]:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotLoaded:
        return []
    except MergedCellsNotSupported:
        return ods_merges.merged_ranges(path, sheet.name)


def _choose_sheet(path: Path, source: Source) -> CalamineSheet:
    """Return the sheet that is named, or else the only one whose header names the location."""
    if is_zipfile(path):
        with ZipFile(path) as zipped:
            archive.refuse_oversized(zipped.infolist(), MAX_UNZIPPED_BYTES, path.name)
    try:
        with ThreadPoolExecutor(1) as thread, path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            may_have_merges = thread.submit(_may_have_merges, path)
            names = [choose_layer(book.sheet_names, source, path.name)] if source.layer else book.sheet_names
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            if may_have_merges.result():
                sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
    except CalamineError as error:
        raise ValueError(str(error)) from error
    tops = {name: top for name, sheet in sheets.items() if (top := _top_rows(sheet))}
    located = [name for name, top in tops.items() if any(headers.names_location(row, source) for row in top)]
    return sheets[choose_layer(located or list(tops or sheets), source, path.name)]


def _may_have_merges(path: Path) -> bool:
    """Whether to have calamine look for merged cells, for which it parses each sheet a second time."""
    if path.suffix.lower() in (".xls", ".xlsb") or not is_zipfile(path):
        return True
    with ZipFile(path) as zipped:
        return any(b"mergeCell " in zipped.read(name) for name in zipped.namelist() if "sheets/" in name)


def _top_rows(sheet: CalamineSheet) -> list[list[str]]:
    rows = islice(sheet.iter_rows(), headers.MAX_TITLE_ROWS) if sheet.height else ()
    return [[str(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in row] for row in rows]
