"""Which files a source's path stands for, and which period each extract of a dated path answers for."""

import glob
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from privgeo_tasks.contract.dated_paths import DatedPath
from privgeo_tasks.contract.model import Contract
from privgeo_tasks.contract.windows import SECOND, Window
from privgeo_tasks.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".geoparquet", ".parq", ".pq")
NOTE_SUFFIXES = (".md", ".txt", ".pdf", ".html", ".json", ".xml", ".yaml", ".yml", ".crc")
SHORTEST_STRETCH = timedelta(days=1)  # in which a record may be required, so that a column of dates can fall in it


@dataclass(frozen=True)
class RequiredRecord:
    """A stretch of time in which an extract must have a record, and the refusal if it has none.

    With a quarterly schedule, the file 2024-01 should hold January to March, but it may be January's alone.
    A record late in the quarter shows that it is not.
    """

    stretch: Window
    refusal: str


@dataclass(frozen=True)
class Extract:
    """The files of one period. Extracts may overlap, so where there are several, each gives only its `period`."""

    files: list[Path]
    period: Window | None = None
    required_record: RequiredRecord | None = None


def files_of(extracts: list[Extract]) -> list[Path]:
    """Return the extracts' files, each once."""
    return list(dict.fromkeys(file for extract in extracts for file in extract.files))


def find_extracts(contract: Contract, window: Window | None, or_by_name: bool = False) -> list[Path]:
    """Return every file that the window is read from."""
    return files_of(extracts_of(contract, window, or_by_name))


def extracts_of(contract: Contract, window: Window | None, or_by_name: bool = False) -> list[Extract]:
    """Return the extracts that the window spans, and refuse a window that they do not cover exactly.

    With `or_by_name`, such a window is read from the one extract that bears its name. That is for a label which is
    bound to its records already, so that its fingerprint refuses any others.
    """
    path = contract.source.path
    if path is None:
        return []
    if not contract.source.is_dated:
        return [Extract(find_files(path))]
    if window is None:  # extracts may overlap, and with no window a record would count once for each
        raise InputError(
            "source.path has date fields, so give a window with --from and --to. "
            "For all time, write a glob in their place, over extracts that share no record."
        )
    dated = DatedPath(path, contract.timezone)
    try:
        return _spanned(contract, dated, window)
    except InputError:
        if not or_by_name:
            raise
        return [Extract(find_files(dated.name(window)))]


def find_files(pattern: str) -> list[Path]:
    """Return the files that a path, folder or glob stands for. A file that has several names is listed once."""
    paths = _matches(pattern)
    if not paths:
        raise InputError(f"source.path: no such file: {pattern}")
    found = [file for path in paths for file in (_parquet_files(path) if _is_plain_folder(path) else [path])]
    distinct: dict[object, Path] = {}
    for file in sorted(found, key=Path.is_symlink):  # a Shapefile's other parts lie beside the real one
        distinct.setdefault(_identity(file), file)
    return list(distinct.values())


def _spanned(contract: Contract, dated: DatedPath, window: Window) -> list[Extract]:
    """Return an extract for each period that the window touches, and refuse if any is missing."""
    periods, by_schedule = _periods(contract, dated, window)
    if contract.time is None and periods != [window]:
        _refuse_without_time(contract, periods)
    missing = [name for name in map(dated.name, periods) if not _matches(name)]
    if missing and len(periods) > 1:
        advice = "" if contract.schedule else " If each extract holds a longer period, give that as `schedule`."
        raise InputError(
            f"source.path: no such file: {missing[0]}. The window spans {len(periods):,} extracts, and "
            f"lacks {len(missing):,}. Deliver them, or give a shorter window.{advice}"
        )
    return [
        Extract(
            find_files(dated.name(period)),
            period if len(periods) > 1 else None,
            _required_record(dated, period, window) if by_schedule and contract.time else None,
        )
        for period in periods
    ]


def _periods(contract: Contract, dated: DatedPath, window: Window) -> tuple[list[Window], bool]:
    """Return the extracts' periods, and whether they are the schedule's intervals.

    A name such as 2024-01 may stand for a month, or for the quarter that starts then. It stands for the schedule's
    interval unless the schedule is the finer of the two, or a file such as 2024-02 lies between its ticks.
    """
    calendar, scheduled = list(dated.calendar_periods(window)), []
    calendar_names, scheduled_names = set(map(dated.name, calendar)), set()
    if contract.schedule and dated.tells_apart(contract.schedule):
        scheduled = list(dated.scheduled_periods(window, contract.schedule))
        with_neighbours = Window(scheduled[0].start - SECOND, scheduled[-1].end + SECOND)
        scheduled_names = set(map(dated.name, dated.scheduled_periods(with_neighbours, contract.schedule)))

    # With {end}, the window may have an extract of its own, such as 2024-01-01_2024-04-01.
    name = dated.name(window)
    may_have_its_own = len(calendar) == 1 or Window(calendar[0].start, calendar[-1].end) == window
    if may_have_its_own and name not in calendar_names | scheduled_names and _matches(name):
        return [window], False
    if scheduled and not any(map(_matches, calendar_names - scheduled_names)):
        return scheduled, True
    return calendar, False


def _refuse_without_time(contract: Contract, periods: list[Window]) -> None:
    first = periods[0].label(contract.timezone)
    cause = (
        f"The window spans {len(periods):,} extracts, and without `time` a record that is in two would count twice."
        if len(periods) > 1
        else "The window is only part of an extract, and without `time` all of its records would be released."
    )
    add_time = "Add `time`, or release" if contract.geometry.may_drop_records else "Release"
    advice = "" if contract.schedule else " If each extract holds another period, give that as `schedule`."
    raise InputError(f"{cause} {add_time} one whole extract at a time, such as {first}.{advice}")


def _required_record(dated: DatedPath, period: Window, window: Window) -> RequiredRecord | None:
    """Require a record in the half of the period that is furthest from the part which the file's name gives."""
    calendar, name = list(dated.calendar_periods(period)), dated.name(period)
    first, last = calendar[0], calendar[-1]
    if first != last and name == dated.name(first):
        stretch, absent = Window(period.end - (period.end - first.end) / 2, period.end), calendar[1]
    elif first != last and name == dated.name(last):
        stretch, absent = Window(period.start, period.start + (last.start - period.start) / 2), first
    else:
        return None
    if stretch.end - stretch.start < SHORTEST_STRETCH or stretch.start < window.start or stretch.end > window.end:
        return None
    start, end = stretch.local(dated.timezone)
    return RequiredRecord(
        stretch,
        f"source.path: {name} should hold all of {period.label(dated.timezone)}, but has no record from "
        f"{start:%Y-%m-%d} until {end:%Y-%m-%d}. If that is in other extracts, such as {dated.name(absent)}, deliver "
        "them or correct `schedule`. If the extract is whole, say so by naming it with both {start} and {end}.",
    )


def _matches(pattern: str) -> list[Path]:
    # Only * and ? are wild: brackets are common in the names of real folders.
    names = glob.glob(glob.escape(pattern)) or sorted(glob.glob(pattern.replace("[", "[[]")))  # noqa: PTH207
    return list(map(Path, names))


def _identity(file: Path) -> object:
    """Return what is the same for all the names of one file."""
    try:
        status = file.stat()
    except OSError as error:
        raise InputError(f"source.path: {file} cannot be opened: {error.strerror}.") from None
    return (status.st_dev, status.st_ino) if status.st_ino else file.resolve()  # some network drives number no files


def _is_plain_folder(path: Path) -> bool:
    return path.is_dir() and path.suffix.lower() != ".gdb"  # a File Geodatabase is read as one file


def _parquet_files(folder: Path) -> list[Path]:
    if (folder / "_delta_log").exists():
        raise InputError(f"source.path: {folder} is a Delta table, whose files include deleted rows. Export it first.")
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() not in NOTE_SUFFIXES
        and path.is_file()
        # Spark and its like keep unfinished work under such names.
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    others = [path for path in found if path.suffix.lower() not in PARQUET_SUFFIXES]
    if len(others) == len(found):
        raise InputError(f"source.path: {folder} is a folder with no Parquet files. Name the file itself, or a glob.")
    if others:
        raise InputError(
            f"source.path: {folder} holds {others[0].name} beside its Parquet files, and it may have records too. "
            "Move it out, or name the files that are meant with a glob such as *.parquet."
        )
    return found
