"""From a file to a contract with `init`, and what `check` says of it."""

import json
import re

import pyarrow as pa
import pytest
import shapely
from typer.testing import CliRunner

from privgeo_tasks.cli import app
from privgeo_tasks.contract import load_contract
from privgeo_tasks.errors import InputError
from tests.support import formats, town

CHOICES = {
    "dataset": "town",
    "extent": "[10.6, 59.85, 10.9, 60.0]",
    "unit": "record",
    "budget": "{epsilon: 4, delta: 1e-5}",
    "crs": "EPSG:4326",
    "date_order": "month-first",
    "method": "public",
}
TYPES = {"price": "integer", "size": "number", "kind": "category", "day": "date"}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def decided(text, folder):
    text = re.sub(r"(\w+): TODO", lambda line: f"{line[1]}: {CHOICES[line[1]]}", text)
    (folder / "new.yaml").write_text(text, "utf-8")
    accept = {"likely_block": True, "lost": list(load_contract(folder / "new.yaml").columns)}  # the files are small
    (folder / "new.yaml").write_text(f"{text}accept: {json.dumps(accept)}\n", "utf-8")
    return folder / "new.yaml"


@pytest.mark.parametrize("form", [form for form in formats.FORMS if form is not formats.hex_csv])
def test_one_edit_makes_a_contract_that_reads_every_record(form, tmp_path):
    table = town.records(200)
    source = form(table, tmp_path)
    options = [f"--{key}={source[key]}" for key in ("layer", "encoding") if key in source]
    text = command("init", tmp_path / source["path"], *options)
    values = json.dumps(table["kind"].unique().to_pylist())  # NA is one of them, and means missing unless it is listed
    contract = decided(re.sub(r"(?i)(kind: \{type: category)", rf"\1, values: {values}", text), tmp_path)
    types = {name.lower(): column.type for name, column in load_contract(contract).columns.items()}
    assert types.items() >= TYPES.items()
    counts = json.loads(command("check", contract, "--json"))
    assert counts["used"] == 200
    assert not any(counts["columns"].values())


def test_init_leaves_out_identifiers_marks_guesses_and_copies_no_value(tmp_path):
    columns = {
        "Pickup Lng": [10.71234] * 50,
        "Pickup Lat": [59.91234] * 50,
        "hostID": [71234] * 50,
        "E-mail": ["a1234@example.org"] * 50,
        "remarks": [f"remark 1234 {row}" for row in range(50)],
        "zip": ["81234"] * 50,
        "rooms: #\n1": [1234, None] * 25,
        "null": ["yes", "no"] * 25,
    }
    (tmp_path / "a.csv").write_text(formats.as_csv(formats.rows_of(pa.table(columns))))
    text = command("init", tmp_path / "a.csv")
    assert "1234" not in text.replace(str(tmp_path), "")
    assert re.findall(r"# (\S+) +# left out", text) == ["hostID", "E-mail", "remarks"]
    assert text.count("# a guess\n") == 3
    contract = load_contract(decided(text, tmp_path))
    assert (contract.source.x, contract.source.y) == ("Pickup Lng", "Pickup Lat")
    assert {name: (column.type, column.nullable) for name, column in contract.columns.items()} == {
        "zip": ("category", False),
        "rooms: #\n1": ("integer", True),
        "null": ("boolean", False),
    }


def test_init_never_takes_a_record_for_a_header(tmp_path):
    (tmp_path / "a.csv").write_text("10.7,59.9,Secret\n10.8,59.9,Other\n")
    text = command("init", tmp_path / "a.csv")
    assert "x: TODO" in text
    assert "Secret" not in text
    (tmp_path / "a.csv").write_text("ost,nord,kind\n10.7,59.9,Secret\n")
    assert "kind: {type: category}" in command("init", tmp_path / "a.csv")


def test_run_names_each_choice_that_is_left(tmp_path):
    (tmp_path / "a.csv").write_text(f'wkt,day\n"{shapely.box(0, 0, 1, 1)}",03/04/2021\n')
    (tmp_path / "a.yaml").write_text(command("init", tmp_path / "a.csv"), "utf-8")
    with pytest.raises(InputError, match="still has choices to make") as refusal:
        command("run", tmp_path / "a.yaml")
    assert re.findall(r"^  ([\w.]+): ", refusal.value.message, re.MULTILINE) == [
        *("dataset", "source.crs", "source.date_order", "extent", "privacy.unit", "privacy.budget", "geometry.method")
    ]


def test_check_counts_by_cause_and_leaves_nothing_behind(tmp_path, home):
    table = town.records(500)
    changes = {"extent": [10.6, 59.85, 10.8, 60.0], "columns.price.bounds": [0, 300]}
    changes["accept"] = {"outside": True, "clamped": ["price"], "likely_block": True}
    inside = table.filter(pa.compute.less_equal(table["lon"], 10.8))
    said = command("check", town.write(tmp_path, changes, table))
    assert f"{500 - len(inside)} dropped: outside the extent" in said
    assert f"price: {(inside['price'].to_numpy() > 300).sum()} clamped" in said
    assert {path.name for path in home.root.rglob("*") if path.is_file()} <= {"key", "ledger.sqlite"}
