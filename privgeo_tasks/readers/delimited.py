"""CSV and TSV, plain or gzipped. Every value stays text, so that no other row decides how it is read."""

import csv
import io
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.readers import cells, headers
from privgeo_tasks.readers.layer import SourceLayer, refuse_unless_stray

BLOCK_BYTES = 1 << 24  # also the longest row
MAX_HEADER_CHARACTERS = 1 << 20
DELIMITERS = "\t,;|"

csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))


@dataclass(frozen=True)
class Header:
    """The row that names a file's columns."""

    delimiter: str
    names: list[str]
    lines: int  # through its own end


def open_layer(path: Path, source: Source) -> SourceLayer:
    """Find the header and the delimiter in the first lines, and open the rest as a layer."""
    with _open_text(path, source) as file:
        lines = list(islice(iter(partial(file.readline, MAX_HEADER_CHARACTERS), ""), headers.MAX_TITLE_ROWS + 1))
    if not "".join(lines).strip():
        raise InputError(f"{path.name} is empty.")
    if "\0" in lines[0]:
        raise UnicodeError("Its first line has a NUL, as UTF-16 does.")
    header = _find_header(lines, source)
    if len(lines) <= header.lines:
        return SourceLayer(path.name, header.names, lambda _: iter(()))
    batches = partial(_batches, path, source, header)
    return SourceLayer(path.name, header.names, batches, has_semicolons=header.delimiter == ";")


def _open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None)


def _open_text(path: Path, source: Source) -> io.TextIOWrapper:
    return io.TextIOWrapper(_open_bytes(path), source.encoding or "utf-8", newline="")


def _find_header(lines: list[str], source: Source) -> Header:
    """Find the header by trying each line with each delimiter, the one that splits it most first."""
    candidates = []
    for delimiter in DELIMITERS:
        reader = csv.reader([lines[0].removeprefix("\ufeff"), *lines[1:]], delimiter=delimiter)
        candidates += [Header(delimiter, row, reader.line_num) for row in reader]
    candidates.sort(key=lambda candidate: (candidate.lines, -len(candidate.names)))
    return candidates[headers.find_header([candidate.names for candidate in candidates], source)]


class _CountingStream(io.RawIOBase):
    """Counts lines on their way to Arrow, which says nothing when a stray quote joins many into one."""

    def __init__(self, stream: pa.NativeFile) -> None:
        self.stream, self.lines, self.has_quotes, self.last = stream, 0, False, b""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        block: bytes = self.stream.read(size)
        self.has_quotes |= b'"' in block
        self.lines += block.count(b"\n") or block.count(b"\r")
        self.last = block[-1:] or self.last
        return block


class _UnevenRows:
    """Rows with more or fewer fields than the header, which Arrow hands back as text."""

    def __init__(self, header: Header, columns: list[str]) -> None:
        self.header, self.positions = header, {name: header.names.index(name) for name in columns}
        self.waiting: deque[str] = deque()  # filled from Arrow's threads
        self.count, self.overlong, self.example = 0, 0, ""

    def hold(self, row: arrow_csv.InvalidRow) -> str:
        self.waiting.append(row.text)
        return "skip"

    def evened(self) -> Iterator[pa.RecordBatch]:
        """Yield the waiting rows at the header's width, since writers often drop or add empty fields at the end."""
        rows, width, overlong = [], len(self.header.names), 0
        for text in [self.waiting.popleft() for _ in range(len(self.waiting))]:
            self.count += 1
            fields = next(csv.reader([text], delimiter=self.header.delimiter))
            if "".join(fields[width:]).strip():
                overlong, self.example = overlong + 1, self.example or text
            else:
                rows.append([field or None for field in fields] + [None] * (width - len(fields)))
        arrays = {name: pa.array([row[at] for row in rows], pa.string()) for name, at in self.positions.items()}
        yield cells.without_blank_rows(pa.record_batch(arrays))
        # Any of their fields may have shifted. As records with no location, they are counted and not used.
        self.overlong += overlong
        yield pa.record_batch({name: pa.nulls(overlong, pa.string()) for name in self.positions})


def _batches(path: Path, source: Source, header: Header, columns: list[str]) -> Iterator[pa.RecordBatch]:
    uneven, rows = _UnevenRows(header, columns), 0
    positions = list(map(str, uneven.positions.values()))
    reading = arrow_csv.ReadOptions(
        encoding=(source.encoding or "utf-8").removesuffix("-sig"),
        block_size=BLOCK_BYTES,
        skip_rows=header.lines,
        column_names=[str(position) for position in range(len(header.names))],
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=header.delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=uneven.hold
    )
    as_text = arrow_csv.ConvertOptions(
        include_columns=positions,
        column_types=dict.fromkeys(positions, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    with _open_bytes(path) as file:
        stream = _CountingStream(file)
        with arrow_csv.open_csv(stream, reading, parsing, as_text) as reader:
            for batch in reader:
                rows += len(batch)
                yield cells.without_blank_rows(batch).rename_columns(columns)
                yield from uneven.evened()
    yield from uneven.evened()

    rows += uneven.count
    if stream.has_quotes and stream.lines + (stream.last not in b"\r\n") > header.lines + rows:
        _refuse_unclosed_quote(path, source, header)
    cause = "have more fields than the header. Put quotes around values that hold the separator."
    refuse_unless_stray(uneven.overlong, rows, path.name, cause, uneven.example)


def _refuse_unclosed_quote(path: Path, source: Source, header: Header) -> None:
    with _open_text(path, source) as file:
        reader = csv.reader(islice(file, header.lines, None), delimiter=header.delimiter, strict=True)
        while True:
            first_line = reader.line_num + 1
            try:
                if next(reader, None) is None:
                    return
            except csv.Error:
                if reader.line_num > first_line:
                    raise InputError(
                        f"{path.name} has a quote that is not closed, which hides the rows after it. Remove it.",
                        f"It is on line {header.lines + first_line:,}.",
                    ) from None
