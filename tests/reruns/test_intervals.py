"""Error bars: what they cover, what they take, and where their replicates are kept."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from privgeo_tasks import api
from privgeo_tasks.cli import app
from privgeo_tasks.common import files
from privgeo_tasks.contract import Column
from privgeo_tasks.errors import InputError
from privgeo_tasks.release.verification import faults
from privgeo_tasks.reruns import tuning
from privgeo_tasks.reruns.published import Published
from privgeo_tasks.reruns.random_triples import resampled_rows
from tests.support import town

OLD_RELEASE = Path(__file__).parents[1] / "fixtures/format-1/home/releases/town/2024-01-01_2024-07-01"
RECORDS = town.records(4000)
RECORDS = RECORDS.append_column(
    "twin", pa.array(RECORDS["size"].to_numpy() + np.random.default_rng(1).normal(0, 30, 4000))
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A release in which `twin` is linked to nothing, although in the records it follows `size`."""
    root = tmp_path_factory.mktemp("intervals")
    changes = {"columns.twin": {"type": "number", "bounds": [-100, 400]}, "independent": ["twin"]}
    return town.release(town.write(root, changes, RECORDS), town.new_home(root / "home")).release


@pytest.fixture
def release(folder, monkeypatch):
    """That release, with one cache for all the tests."""
    monkeypatch.setenv("PRIVGEO_CACHE", str(folder.parents[3] / "cache"))
    return api.Release(folder)


def test_intervals_hold_the_real_counts_and_means(release):
    def by_square(lon, lat, price):
        squares = pd.Series(np.array(price)).groupby([np.array(lon) // 0.02, np.array(lat) // 0.01])
        return squares.agg(["count", "mean"])

    real = by_square(RECORDS["lon"], RECORDS["lat"], RECORDS["price"]).query("count >= 20")
    found = release.interval(lambda rows: by_square(rows.geometry.x, rows.geometry.y, rows.price).reindex(real.index))

    assert (((found.low <= real) & (real <= found.high)).mean() >= 0.8).all()
    assert ((found.high - found.estimate).mean() < 4 * (found.estimate - real).abs().mean()).all()


def test_a_link_that_was_not_measured_gets_a_wide_interval(release):
    def correlations(rows):
        return [rows["size"].corr(rows[other]) for other in ("twin", "price")]

    real, found = correlations(RECORDS.to_pandas()), release.interval(correlations)

    assert abs(found.estimate[0]) < 0.1 < 0.7 < real[0]
    assert ((found.low < real) & (real < found.high)).all()
    assert found.high[1] - found.low[1] < (found.high[0] - found.low[0]) / 3


def test_a_link_that_the_certificate_calls_unmeasured_widens_its_interval(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "REPLICATES", 3)
    widths = []
    for name, links in {"measured": [], "unmeasured": [["kind", "price", 0.6]]}.items():
        monkeypatch.setenv("PRIVGEO_CACHE", str(tmp_path / f"{name} cache"))
        path = shutil.copytree(OLD_RELEASE, tmp_path / name) / "certificate.json"
        files.write_json(path, files.read_json(path) | {"unmeasured_links": links})
        found = api.Release(path.parent).interval(lambda rows: rows.groupby("kind").price.mean())
        widths.append((found.high - found.low).mean())

    assert widths[1] > 2 * widths[0]


def test_a_statistic_may_be_a_number_or_labelled_in_any_order(release):
    counts = release.interval(lambda rows: rows.kind.value_counts().sample(frac=1))
    one = release.interval(lambda rows: (rows.kind == "NA").sum())
    wider = release.interval(lambda rows: (rows.kind == "NA").sum(), level=0.99)

    assert (counts.low["NA"], counts.high["NA"]) == (one.low, one.high)
    assert wider.low < one.low < one.estimate < one.high < wider.high
    assert isinstance(one.low, float)


def test_a_value_that_replicates_lack_has_an_interval_with_no_ends(release):
    first = release.data["size"].iloc[:100].sum()
    found = release.interval(lambda rows: 1.0 if rows["size"].iloc[:100].sum() == first else np.nan)

    assert (found.low, found.high) == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("statistic", "level", "message"),
    [
        (len, 90, "between 0 and 1"),
        (lambda rows: "many", 0.9, "returned a str"),
        (lambda rows: None, 0.9, "returned a NoneType"),
        (lambda rows: rows.price.to_numpy(), 0.9, "Make its shape fixed"),
    ],
)
def test_bad_requests_are_refused(release, statistic, level, message):
    with pytest.raises(InputError, match=message):
        release.interval(statistic, level)


def test_the_command_writes_the_draws_that_interval_uses(release, tmp_path, monkeypatch):
    found = release.interval(lambda rows: rows.price.mean())
    monkeypatch.setattr(Published, "rerun", None)  # they are not made again
    arguments = ["replicates", str(release.folder), "--output", str(tmp_path / "out"), "--format", "csv", "--json"]
    printed = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    differences = [pd.read_csv(path).price.mean() - found.estimate for path in printed["files"]]

    assert len(set(differences)) == tuning.REPLICATES
    half_width = printed["multipliers"]["0.9"] * np.sqrt(np.mean(np.square(differences)))
    assert half_width == pytest.approx(found.high - found.estimate, rel=0.01)
    assert not faults(release.folder)


def test_replicates_are_not_written_into_a_release(release):
    for output in (release.folder, release.folder / "replicates"):
        with pytest.raises(InputError, match="only promotion writes there"):
            CliRunner().invoke(
                app, ["replicates", str(release.folder), "--output", str(output)], catch_exceptions=False
            )


def test_a_folder_that_is_no_release_or_has_changed_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a whole release"):
        api.Release(tmp_path).interval(len)
    (shutil.copytree(OLD_RELEASE, tmp_path / "copy") / "data.parquet").write_bytes(b"other")
    with pytest.raises(InputError, match="has changed"):
        api.Release(tmp_path / "copy").interval(len)


def test_withdrawing_a_release_removes_its_replicates(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "REPLICATES", 1)
    api.Release(town.release(town.write(tmp_path, {"columns": None}, RECORDS)).release).interval(len)
    cache = Path(os.environ["PRIVGEO_CACHE"])
    assert list(cache.rglob("*.parquet"))

    api.withdraw("town", "all", reason="a test")
    assert not list(cache.rglob("*.parquet"))


def test_a_link_among_three_columns_that_was_not_measured_widens_its_interval():
    rng = np.random.default_rng(0)
    shared = rng.integers(6, size=50_000)
    values = {name: np.where(rng.random(50_000) < 0.5, shared, rng.integers(6, size=50_000)) * 1.0 for name in "abc"}
    columns = dict.fromkeys(values, Column(type="category", values=tuple("uvwxyz")))

    taken = resampled_rows(values, columns, rng)

    def change(*names):
        before, after = (pd.DataFrame(values).iloc[rows].value_counts([*names]) for rows in (slice(None), taken))
        return (after - before).abs().sum() / len(taken)

    assert change("a", "b", "c") > 0.05 > 0.01 > max(change("a", "b"), change("b", "c"), change("a", "c"))


def test_a_category_that_the_release_lacks_may_still_have_some_records(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "REPLICATES", 3)
    kinds = [*town.CONTRACT["columns"]["kind"]["values"], "castle"]
    release = api.Release(town.release(town.write(tmp_path, {"columns.kind.values": kinds}, RECORDS)).release)

    found = release.interval(lambda rows: (rows.kind == "castle").sum())

    assert found.estimate < 10 < found.high < 300
