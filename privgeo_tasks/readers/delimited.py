"""CSV and TSV, plain or gzipped. Every value stays text, so that no other row decides how it is read."""

import csv
import io
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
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
    has_spaced_quotes: bool = False  # as in "lon", "lat"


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
        reader = csv.reader([lines[0].removeprefix("\ufeff"), *lines[1:]], delimiter=delimiter, skipinitialspace=True)
        candidates += [
            Header(delimiter, row, reader.line_num, f'{delimiter} "' in lines[reader.line_num - 1]) for row in reader
        ]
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
        line_feeds = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))  # quicker than `bytes.count`
        self.lines += int(line_feeds) or block.count(b"\r")
        self.last = block[-1:] or self.last
        return block


class _UnevenRows:
    """Rows with more or fewer fields than the header, which Arrow hands back as text."""

    def __init__(self, header: Header, columns: list[str]) -> None:
        self.header, self.positions = header, {name: header.names.index(name) for name in columns}
        self.waiting: deque[str] = deque()  # filled from Arrow's threads
        self.count = self.overlong = self.padded = 0  # padded rows have more fields than the header, all empty
        self.example = self.padded_example = ""

    def hold(self, row: arrow_csv.InvalidRow) -> str:
        self.waiting.append(row.text)
        return "skip"

    def evened(self) -> Iterator[pa.RecordBatch]:
        """Yield the waiting rows at the header's width, since writers often drop or add empty fields at the end."""
        rows, width, overlong = [], len(self.header.names), 0
        for text in [self.waiting.popleft() for _ in range(len(self.waiting))]:
            self.count += 1
            fields = next(
                csv.reader([text], delimiter=self.header.delimiter, skipinitialspace=self.header.has_spaced_quotes)
            )
            if "".join(fields[width:]).strip():
                overlong, self.example = overlong + 1, self.example or text
            elif "".join(fields).strip():
                rows.append([field or None for field in fields] + [None] * (width - len(fields)))
                if len(fields) > width:
                    self.padded, self.padded_example = self.padded + 1, self.padded_example or text
        arrays = {name: pa.array([row[at] for row in rows], pa.string()) for name, at in self.positions.items()}
        yield pa.record_batch(arrays)
        # Any of their fields may have shifted. As records with no location, they are counted and not used.
        self.overlong += overlong
        yield pa.record_batch({name: pa.nulls(overlong, pa.string()) for name in self.positions})


def _parsed(
    stream: Any, source: Source, header: Header, types: dict[str, pa.DataType], on_uneven: Callable[[Any], str]
) -> Generator[pa.RecordBatch, None, None]:
    """Yield each block's rows that have the header's width. Columns are named by their positions."""
    reading = arrow_csv.ReadOptions(
        encoding=(source.encoding or "utf-8").removesuffix("-sig"),
        block_size=BLOCK_BYTES,
        skip_rows=header.lines,
        column_names=[str(position) for position in range(len(header.names))],
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=header.delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_uneven
    )
    converting = arrow_csv.ConvertOptions(
        include_columns=list(types), column_types=types, null_values=[""], strings_can_be_null=True
    )
    with arrow_csv.open_csv(stream, reading, parsing, converting) as reader:
        yield from reader


def _batches(path: Path, source: Source, header: Header, columns: list[str]) -> Iterator[pa.RecordBatch]:
    uneven, rows, ending_empty = _UnevenRows(header, columns), 0, 0
    positions, last = list(map(str, uneven.positions.values())), str(len(header.names) - 1)
    used = dict.fromkeys(positions, pa.string())
    every = used | {str(at): pa.binary() for at in range(len(header.names)) if str(at) not in used}
    with _open_bytes(path) as file, _open_bytes(path) as again:
        stream = _CountingStream(file)
        # Only the other columns tell a blank row from a record whose used fields are empty. They are read on demand.
        with closing(_parsed(again, source, header, every, lambda _: "skip")) as whole:
            whole_blocks = enumerate(whole)
            for block, batch in enumerate(_parsed(stream, source, header, used | {last: every[last]}, uneven.hold)):
                rows += len(batch)
                if len(cells.without_blank_rows(batch)) < len(batch):
                    batch = cells.without_blank_rows(next(each for at, each in whole_blocks if at == block))
                ending_empty += batch[last].null_count
                yield pa.record_batch([_unquoted(batch[at], header) for at in positions], columns)
                yield from uneven.evened()
    yield from uneven.evened()

    if stream.has_quotes and stream.lines + (stream.last not in b"\r\n") > header.lines + rows + uneven.count:
        _refuse_unclosed_quote(path, source, header)
    cause = "have more fields than the header. Put quotes around values that hold the separator."
    if uneven.overlong > rows:
        cause += " If each starts with its name, as R writes them, save the file with row.names = FALSE."
    refuse_unless_stray(uneven.overlong, rows + uneven.count, path.name, cause, uneven.example)
    # Where rows may end with an empty field, one more at the end cannot be told from a separator inside a value.
    if ending_empty and 0 < uneven.padded < rows:
        raise InputError(
            f"{path.name}: some rows {cause} Otherwise remove the separator at their end.",
            f"  {uneven.padded:,}, such as {uneven.padded_example[:200]!r}",
        )


def _unquoted(text: pa.Array, header: Header) -> pa.Array:
    """Remove the quotes that Arrow leaves on a value that follows a space."""
    if not header.has_spaced_quotes:
        return text
    return pc.replace_substring(pc.replace_substring_regex(text, r'(?s)^ +"(.*)" *$', r"\1"), '""', '"')


def _refuse_unclosed_quote(path: Path, source: Source, header: Header) -> None:
    with _open_text(path, source) as file:
        reader = csv.reader(islice(file, header.lines, None), delimiter=header.delimiter, strict=True)
        while True:
            first_line = reader.line_num + 1
            try:
                if (fields := next(reader, None)) is None:
                    return
            except csv.Error:
                fields = None
            if reader.line_num > first_line and (not fields or any(_holds_rows(each, header) for each in fields)):
                raise InputError(
                    f"{path.name} has a quote that is not closed, which hides the rows after it. Remove it.",
                    f"It is on line {header.lines + first_line:,}.",
                )


def _holds_rows(value: str, header: Header) -> bool:
    """Whether a quoted value is really rows of the table, between two stray quotes."""
    separators, lines = len(header.names) - 1, value.splitlines()
    if header.delimiter == "\t":  # which prose, unlike a comma, seldom holds
        return len(lines) > 1 and value.count("\t") >= separators > 0
    whole_rows = sum(line.count(header.delimiter) == separators > 1 for line in lines[1:-1])
    return whole_rows > max(1, len(lines) / 2 - 1)
