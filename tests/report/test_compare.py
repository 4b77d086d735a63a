import stat

import numpy as np
import pyarrow.parquet as pq
import pytest

from privgeo_tasks import checkpoints
from privgeo_tasks.common import files
from privgeo_tasks.errors import GateBlocked, InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import comparison
from tests.support import town
from tests.support.pages import ink, overflows, picture


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    return town.write(tmp_path_factory.mktemp("compare"))


@pytest.fixture(scope="module")
def job(contract):
    return town.release(contract, town.new_home(contract.parent / "home"))


def history(job):
    with Ledger(job.home.ledger_url) as ledger:
        return ledger.history(job.dataset)


@pytest.mark.slow
def test_the_command_writes_a_private_page_and_leaves_nothing_else(contract, job, visit):
    before = files.digest_folder(job.release), history(job)
    done = town.privgeo("compare", contract, PRIVGEO_HOME=str(job.home.root))

    path = job.diagnostics / "compare" / "comparison.html"
    assert (done.returncode, done.stdout) == (0, f"Confidential, for you only: {path}\n")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert (files.digest_folder(job.release), history(job)) == before
    assert list(job.snapshot.iterdir()) == []

    page = visit(path, width=320)
    assert page.locator(".verdict").all_inner_texts()[-1].startswith("Do not share this page.")
    assert not overflows(page)
    assert min(ink(page, 0), ink(page, 1)) > 0.01
    real, released = picture(page, 0), picture(page, 1)
    page.locator(".features").first.dblclick()
    assert len({real, released, picture(page, 0), picture(page, 1)}) == 4


def test_distances_are_those_between_the_source_and_the_published_file(job):
    real, released = town.records(), pq.read_table(job.release / "data.parquet")
    prices = [
        np.searchsorted(np.sort(table["price"]), np.arange(1001), "right") / len(table) for table in (real, released)
    ]
    kinds = [np.unique(table["kind"], return_counts=True)[1] / len(table) for table in (real, released)]

    facts = comparison.compare(job)
    assert facts["distances"]["price"] == pytest.approx(np.abs(np.subtract(*prices)).max(), abs=0.002)
    assert facts["distances"]["kind"] == pytest.approx(np.abs(np.subtract(*kinds)).sum() / 2, abs=1 / len(real))
    assert (facts["real_rows"], facts["rows"], facts["has_changed"]) == (len(real), len(released), False)
    errors = [grid["error"] for grid in facts["grids"]]
    assert errors == sorted(errors)
    assert errors[0] < 0.05 < errors[-1]


def test_the_places_that_differ_most_have_their_true_counts(job):
    facts, frame = comparison.compare(job), checkpoints.FRAME.load(job)
    places, real = facts["drawing"]["places"], town.records()
    xy_m = np.array(frame.from_lonlat(real["lon"].to_numpy(), real["lat"].to_numpy())).T
    for place in places:
        is_inside = np.abs(xy_m - frame.from_lonlat(place["lon"], place["lat"])).max(axis=1) < place["side_m"] / 2
        assert is_inside.sum() == place["real"]
    gaps = [abs(place["real"] - place["released"]) for place in places]
    assert len(gaps) == 5 and gaps == sorted(gaps, reverse=True)


def test_both_sides_are_labelled_in_one_legend_and_nothing_can_be_fetched(job, tmp_path, visit):
    dearer = town.records().set_column(2, "price", [np.full(6000, 1000)])
    page = visit(
        comparison.write_comparison(town.job(town.write(tmp_path, table=dearer), job.home), tmp_path / "a.html")
    )
    assert "Real: Median 1000" in page.inner_text("figure") and "Released: Median 2" in page.inner_text("figure")
    page.select_option("#colour-by", label="price")
    assert page.locator("#legend li").last.inner_text() == "1000"
    assert "https:" not in page.get_attribute("meta[http-equiv]", "content") and not page.locator("#streets").count()


def test_a_block_is_explained_and_a_column_of_other_is_no_match(tmp_path):
    changes = {"columns": {"owner": {"type": "category"}}, "accept": {"lost": ["owner"], "likely_block": True}}
    blocked = town.job(town.write(tmp_path, changes | {"gate.max_ks": 0.99}))
    with pytest.raises(GateBlocked) as block:
        town.runner.run(blocked)
    facts = comparison.compare(blocked)
    assert facts["distances"] == facts["lumped"] == {"owner": 1}
    assert facts["block"] in block.value.message
    assert "could not fail" in comparison.write_comparison(blocked).read_text()


def test_a_changed_source_is_pointed_out(job, tmp_path):
    changed = town.job(town.write(tmp_path, table=town.records(seed=1)), job.home)
    assert "has changed since the release" in comparison.write_comparison(changed, tmp_path / "page.html").read_text()


def test_no_page_is_written_among_releases(job, tmp_path):
    (tmp_path / "link").symlink_to(job.release)
    (tmp_path / "releases").mkdir()
    for folder in (job.release, job.home.releases, job.work / ".." / "all", tmp_path / "link", tmp_path / "releases"):
        with pytest.raises(InputError, match="where releases are kept"):
            comparison.write_comparison(job, folder / "page.html")
        assert not (folder / "page.html").exists()


def test_a_slip_cannot_overwrite_the_contract(contract, job):
    with pytest.raises(InputError, match=r"ends in \.html"):
        comparison.write_comparison(job, contract)


def test_a_label_that_was_never_run_is_named(contract, job):
    with pytest.raises(InputError, match="no release 'other'"):
        comparison.write_comparison(town.job(contract, job.home, label="other"))
