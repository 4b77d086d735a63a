"""Row groups that cannot matter are not read, and the records are the same."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from privgeo_tasks.contract import Window
from privgeo_tasks.errors import InputError
from tests.support import formats, town
from tests.support.formats import XY, ingest

GROUP_ROWS = 50
RECORDS = town.records(1000)
TIME = {"time": {"column": "day", "timezone": "Pacific/Kiritimati"}}


def assert_skips_and_changes_nothing(save, source, folder, changes, window=None):
    """The last group is damaged, so that reading it would fail."""
    path = folder / source["path"]
    save(path, write_statistics=False)
    whole, whole_tally = ingest(folder, source, changes, window)
    save(path, write_statistics=True)
    metadata = pq.read_metadata(path)
    last = metadata.row_group(metadata.num_row_groups - 1)
    with path.open("r+b") as file:
        for column in range(last.num_columns):
            file.seek(last.column(column).data_page_offset)
            file.write(b"\xff" * 8)
    skipping, tally = ingest(folder, source, changes, window)
    assert skipping.fingerprints == whole.fingerprints
    assert sorted(tally.lines()) == sorted(whole_tally.lines())


def saving(table):
    return lambda path, **options: pq.write_table(table, path, row_group_size=GROUP_ROWS, **options)


@pytest.mark.parametrize(("shift", "west", "east"), [(0, 10.6, 10.75), (169.3, 179.9, -179.95), (300, -49.4, -49.25)])
def test_by_coordinates(shift, west, east, tmp_path):
    table = RECORDS.set_column(0, "lon", pc.add(RECORDS["lon"], shift)).sort_by("lon")
    changes = {"extent": [west, 59.85, east, 60]}
    assert_skips_and_changes_nothing(saving(table), {"path": "a.parquet", **XY}, tmp_path, changes)


def test_by_a_covering_box(tmp_path):
    def save(path, **options):
        frame = formats.as_frame(RECORDS.sort_by("lat"))
        frame.to_parquet(path, write_covering_bbox=True, row_group_size=GROUP_ROWS, **options)

    assert_skips_and_changes_nothing(save, {"path": "a.parquet"}, tmp_path, {"extent": [10.6, 59.85, 10.9, 59.92]})


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("s"), pa.timestamp("ns", "America/Adak")])
def test_by_time(kind, tmp_path):
    table = RECORDS.set_column(5, "day", RECORDS["day"].cast(kind)).sort_by("day")
    window = Window.parse("2024-03-01", "2024-06-01", "Pacific/Kiritimati")
    assert_skips_and_changes_nothing(saving(table), {"path": "a.parquet", **XY}, tmp_path, TIME, window)


def test_a_file_that_is_wholly_skipped_still_names_its_cause(tmp_path):
    saving(RECORDS)(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="No record lies in the window"):
        ingest(tmp_path, {"path": "a.parquet", **XY}, TIME, Window.parse("2020-01-01", "2020-02-01", "UTC"))
