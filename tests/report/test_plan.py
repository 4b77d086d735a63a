import json
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from pyproj import CRS

from privgeo_tasks.commands.plan import plan
from privgeo_tasks.common import files
from privgeo_tasks.contract import parse_contract
from privgeo_tasks.errors import GateBlocked, InputError
from privgeo_tasks.forecast import scoring
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import comparison
from privgeo_tasks.report.briefing import Briefing
from tests.support import town
from tests.support.pages import overflows

MARKUP = "<img src=x onerror=alert(1)>"


def brief(rows, changes=None, account=None):
    contract = parse_contract(town.declared(changes), Path())
    return Briefing.of(contract, rows, Frame.build(contract, CRS(4326)), account)


def account_of(home):
    with Ledger(home.ledger_url) as ledger:
        return ledger.account("town")


@pytest.mark.slow
def test_the_command_needs_no_source_and_spends_nothing(tmp_path, home, visit):
    columns = town.CONTRACT["columns"] | {
        MARKUP: {"type": "category", "values": [MARKUP]},
        "open": {"type": "category"},
    }
    contract = town.write(tmp_path, {"expected_rows": 6000, "columns": columns})
    (tmp_path / "town.parquet").unlink()
    began = datetime.now(UTC)
    done = town.privgeo("plan", contract, "--json", "--report", tmp_path / "plan.html")

    assert done.returncode == 0, done.stderr
    assert [forecast["epsilon"] for forecast in json.loads(done.stdout)["forecasts"]] == [0.5, 1, 2]
    assert account_of(home) is None
    page = visit(tmp_path / "plan.html", width=320)
    for words in (
        "likely to pass",
        "74 times in 100",
        "does not cover",
        "Signature",
        files.digest_file(tmp_path / "town.yaml"),
        f"One of: {MARKUP}",
        "guesses: open",
    ):
        assert words in page.inner_text("main")
    assert any(f"Made on {day:%Y-%m-%d}" in page.inner_text("main") for day in (began, datetime.now(UTC)))
    assert not overflows(page)


def test_the_forecast_agrees_with_a_real_release(tmp_path, home):
    foreseen = brief(6000).chosen
    job = town.release(town.write(tmp_path))
    exact, certificate = comparison.compare(job), files.read_json(job.release / "certificate.json")

    assert foreseen.gate == "likely to pass"
    assert 0.5 < sum(foreseen.distances[name] for name in exact["distances"]) / sum(exact["distances"].values()) < 2
    errors, sides_m = np.array([(grid["error"], grid["side_m"]) for grid in exact["grids"]]).T
    assert 0.5 < foreseen.counts.useful_side_m / np.interp(0.1, errors, sides_m) < 2
    bands = {score["subject"]: score["band"] for score in certificate["scores"] if score["band"]}
    assert foreseen.bands == pytest.approx(bands, rel=0.35)

    account = account_of(home)
    assert account.usage().spent == pytest.approx(foreseen.budget.takes)
    later = brief(6000, account=account).chosen.budget
    assert later.left_before == pytest.approx(1 - foreseen.budget.takes)
    assert later.releases_that_fit == foreseen.budget.releases_that_fit - 1
    *shares, _ = (cells[1] for _, cells in brief(6000, account=account).sections()["Lifetime budget"])
    assert shares[0] == shares[1] and sum(float(share[:-1]) for share in shares) == pytest.approx(100)
    with pytest.raises(InputError, match="the ledger caps"):
        brief(6000, {"privacy.budget.epsilon": 8}, account)


def test_more_epsilon_buys_accuracy_and_costs_budget():
    briefing = brief(6000, {"privacy.budget": {"epsilon": 1, "delta": 1e-6}})
    half, once, twice = briefing.forecasts
    assert all(half.distances[name] > once.distances[name] > twice.distances[name] for name in once.distances)
    assert half.counts.useful_side_m > once.counts.useful_side_m > twice.counts.useful_side_m
    assert sum(part.share for part in once.split) == pytest.approx(1)
    assert re.search(r"Left afterwards +[\d.]+% +0\.0% +refused", briefing.as_text())


def test_people_with_many_records_cost_accuracy():
    by_record, by_person = (
        brief(6000).chosen,
        brief(6000, {"privacy.unit": {"column": "owner", "max_records": 4}}).chosen,
    )
    assert by_person.counts.errors[100] == pytest.approx(2 * by_record.counts.errors[100])
    assert by_person.distances["price"] > 2 * by_record.distances["price"]


def test_a_likely_block_is_refused_before_spending_and_would_have_come(tmp_path, home):
    few = town.records(120)
    with pytest.raises(InputError, match=r"Nothing was spent\. What would help: [\d,]+ records or more") as refusal:
        town.release(town.write(tmp_path, {"expected_rows": 120}, few))
    assert "too few records" in refusal.value.message
    assert account_of(home) is None

    with pytest.raises(InputError, match=r"With 120 records.*`accept.likely_block: true`"):
        town.release(town.write(tmp_path, table=few))
    with pytest.raises(GateBlocked, match="too few records"):
        town.release(town.write(tmp_path, {"accept.likely_block": True}, few))


def test_no_records_are_refused_unless_the_contract_accepts_a_block():
    with pytest.raises(InputError, match="no records to release"):
        scoring.refuse_likely_block(brief(1).contract, 0)
    scoring.refuse_likely_block(brief(1, {"accept.likely_block": True}).contract, 0)


def test_the_forecast_knows_that_a_sparse_column_has_few_values():
    nullable = {"columns.size.nullable": True}
    contract = brief(1, nullable).contract
    with pytest.raises(InputError, match=r"'size' has about 200 values.*help: leaving out the columns with few"):
        scoring.refuse_likely_block(contract, 20_000, {"size": 0.01})

    for share in (0, 0.2, 1):
        scoring.refuse_likely_block(contract, 20_000, {"size": share})
    scoring.refuse_likely_block(brief(1, nullable | {"accept.lost": ["size"]}).contract, 20_000, {"size": 0.01})


@pytest.mark.parametrize(
    "changes",
    [
        {"gate.max_moran_error": 0.1, "geometry.method": "public"},
        {"gate.max_pair_error": 0.1, "independent": ["price", "size"]},
    ],
)
def test_a_threshold_with_no_score_is_refused_whatever_is_accepted(changes):
    with pytest.raises(InputError, match="no such score"):
        scoring.refuse_likely_block(brief(1, changes | {"accept.likely_block": True}).contract, 10**6)


def test_the_plan_is_never_written_over_a_report(tmp_path, home):
    contract, handed_over = town.write(tmp_path), tmp_path / "handed over"
    for folder in (home.releases / "town" / "all", handed_over):
        folder.mkdir(parents=True)
        (folder / "report.html").write_text("promoted")
    (handed_over / "certificate.json").touch()

    for folder in (home.releases / "town" / "all", handed_over):
        with pytest.raises(InputError, match="only promotion writes there"):
            plan(contract, 6000, folder / "report.html")
        assert (folder / "report.html").read_text() == "promoted"


def test_each_remedy_is_enough_and_not_much_more():
    briefing = brief(200)
    contract, advice = briefing.contract, " ".join(briefing.remedies)
    rows, epsilon = int(re.search(r"(\d+) records", advice)[1]), float(re.search(r"ε=([\d.]+)", advice)[1])
    assert not scoring.likely_fault(contract, rows)
    assert scoring.likely_fault(contract, int(0.75 * rows))
    assert not scoring.likely_fault(scoring.at_epsilon(contract, epsilon), 200)
    assert scoring.likely_fault(scoring.at_epsilon(contract, 0.75 * epsilon), 200)


def test_a_threshold_that_cannot_fail_is_blamed():
    assert brief(6000, {"gate.max_ks": 0.99}).remedies[0] == "a lower gate.max_ks"


@pytest.mark.parametrize(
    "method", [{"method": "synthesize"}, {"method": "public"}, {"method": "displace", "radius_m": 50}]
)
@pytest.mark.parametrize("changes", [{}, {"columns": None}, {"privacy.epsilon": 0.01}])
def test_every_method_has_a_forecast_at_any_size(method, changes):
    for rows in (1, 10**12):
        briefing = brief(rows, {"geometry": method} | changes)
        assert briefing.verdict()[0] in briefing.as_page()
        assert all(0 <= distance <= 1 for distance in briefing.chosen.distances.values())
        assert not re.search(r"\b(nan|inf)\b", briefing.as_text())
