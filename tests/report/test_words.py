"""The certificate, the report and the plan must be true for a reader who knows nothing else."""

import html
import json
from pathlib import Path

import pytest
from pyproj import CRS

from privgeo_tasks.common import files
from privgeo_tasks.contract import Window, parse_contract
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.release import verification
from privgeo_tasks.release.promise import Promise
from privgeo_tasks.report.briefing import Briefing
from tests.support import town

YEAR = Window.parse("2024-01-01", "2025-01-01", "UTC")
TIME = {"time": {"column": "day", "timezone": "UTC"}}
PEOPLE = {"privacy.unit": {"column": "owner", "max_records": 1}}
DISPLACE = {"geometry": {"method": "displace", "radius_m": 50}}


def plan_of(changes):
    contract = parse_contract(town.declared(changes), Path())
    return html.unescape(Briefing.of(contract, 6000, Frame.build(contract, CRS(4326)), None).as_page())


def published(tmp_path, changes, **request):
    """The certificate, and the report's text."""
    job = town.release(town.write(tmp_path, changes), **request)
    assert verification.faults(job.release) == []
    return files.read_json(job.release / "certificate.json"), html.unescape((job.release / "report.html").read_text())


@pytest.mark.parametrize(
    ("changes", "sentences"),
    [
        ({}, ["A record is one row", "Someone with several rows is protected less", "All releases of this dataset"]),
        (DISPLACE, ["A feature is one row", "Someone with several rows is protected less", "how many lie there"]),
        ({"geometry.method": "public"}, ["No location is protected", "How many features lie at each place"]),
        (PEOPLE, ["every count is of the rows kept, and may be far below the source's"]),
        (TIME, ["is per window", "Nothing caps the total over windows"]),
    ],
)
def test_the_guarantee_says_what_it_leaves_open(tmp_path, changes, sentences):
    certificate, report = published(tmp_path, changes, window=YEAR if changes is TIME else None)
    for text in (json.dumps(certificate["guarantee"]), report, plan_of(changes)):
        assert [sentence for sentence in sentences if sentence not in text] == []
    assert certificate["guarantee"]["cap_is_per_window"] == (changes is TIME) == ("for each window" in report)


def test_a_cap_on_people_covers_all_windows_and_qualifies_the_counts():
    page = plan_of(TIME | PEOPLE)
    assert "per window" not in page
    assert "typically off by 10% from that of the rows kept" in page


def test_bounds_are_given_in_full_whether_declared_or_found(tmp_path):
    columns = {
        "price": {"type": "integer", "bounds": [-5, 1_234_567]},
        "size": {"type": "number"},
        "day": {"type": "date", "bounds": ["2024-01-01", "2024-12-31"]},
    }
    certificate, report = published(tmp_path, {"columns": columns})
    clamping = certificate["clamping"]

    assert clamping["price"] == "Values were clamped to between -5 and 1,234,567."
    assert clamping["day"] == "Values were clamped to between 2024-01-01 and 2024-12-31."
    found = clamping["size"].removesuffix(". These bounds were found with noise.").replace(",", "").split()
    assert [float(found[-3]), float(found[-1])] == certificate["columns"]["size"]["bounds"]
    assert all(sentence in report for sentence in clamping.values())


def test_a_window_that_selects_no_records_is_called_a_snapshot(tmp_path):
    certificate, report = published(tmp_path, {"schedule": "@yearly"}, window=YEAR)
    assert certificate["period"].startswith(f"a snapshot of the whole source as of {certificate['issued_at'][:4]}")
    assert certificate["period"] in report
    assert "records from" not in report


def test_features_that_shared_their_draws_get_the_weaker_promise():
    contract = parse_contract(town.declared(DISPLACE), Path())
    assert "shared vertices stay shared" in Promise.of(contract, {}).statement
    assert "shared vertices stay shared" not in Promise.of(contract, {"own_draws": True}).statement
