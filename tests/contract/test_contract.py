from datetime import timedelta
from pathlib import Path

import pytest

from privgeo_tasks.contract import Window, load_contract, parse_contract
from privgeo_tasks.errors import InputError
from tests.support import town

YAML = """
dataset: town
source: {path: data/town.csv, x: lon, y: lat, crs: "EPSG:4326"}
extent: [10.6, 59.85, 10.9, 60]
privacy: {epsilon: 1, delta: 1e-6, unit: record, budget: {epsilon: 4, delta: 1e-5}}
columns:
  country: {type: category, values: [NO, NA, 007, 1e3, null]}
  seen: {type: datetime, bounds: [2024-01-01, 2024-12-31T23:59], nullable: true, timezone: Europe/Oslo}
  born: {type: date, bounds: [1900-01-01, 2020-01-01]}
time: {column: seen, timezone: Europe/Oslo, settle: 3 days}
schedule: "@monthly"
"""


def load(tmp_path, text):
    (tmp_path / "town.yaml").write_text(text)
    return load_contract(tmp_path / "town.yaml")


def test_yaml_is_read_as_people_mean_it(tmp_path):
    contract = load(tmp_path, YAML)

    assert contract.privacy.delta == 1e-6
    assert contract.columns["country"].values == ("NO", "NA", "007", "1e3", "null")
    assert contract.columns["born"].bounds == (-25567, 18262)
    assert contract.time.settle == timedelta(days=3)
    assert contract.source.path == str(tmp_path / "data" / "town.csv")


def test_a_labels_copy_of_a_contract_reads_back_the_same(tmp_path):
    contract = load(tmp_path, YAML)

    assert parse_contract(contract.declared(), Path("elsewhere")) == contract


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"privacy.epsilom": 1}, "privacy.epsilom: unknown key; did you mean `epsilon`?"),
        ({"columns.price.bound": [0, 1]}, "columns.price.bound: unknown key; did you mean `bounds`?"),
        ({"privacy.epsilon": "one"}, "privacy.epsilon: found 'one'; write a number"),
        ({"privacy.epsilon": 0}, "privacy.epsilon: found 0; it must be greater than or equal to 0.01"),
        ({"privacy.epsilon": "nan"}, "privacy.epsilon: found 'nan'"),
        ({"privacy.unit": None}, "privacy.unit: missing. Who is protected"),
        ({"privacy.unit": "person"}, "privacy.unit: found 'person'; write record, or"),
        ({"privacy.unit": {"column": "owner"}}, "privacy.unit.max_records: missing"),
        ({"privacy.unit": {"column": "price", "max_records": 2}}, "columns.price: remove it; this name identifies"),
        ({"extent": [59.85, 100, 60, 110]}, "write [west, south, east, north] in degrees"),
        ({"extent": [1, 2, 3]}, "extent: found [1, 2, 3]"),
        ({"extent": None}, "extent: missing"),
        ({"dataset": "../up"}, "dataset: found '../up'; write up to 63"),
        ({"columns.price.bounds": [5, 5]}, "lowest below the highest"),
        ({"columns.price.type": "int"}, "columns.price.type: found 'int'; it must be 'integer'"),
        ({"columns.kind.values": ["a", "a"]}, "list 'a' only once"),
        ({"columns.kind.bounds": [0, 1]}, "remove `bounds`"),
        ({"columns.day": {"type": "date", "bounds": [2020, 2021]}}, "write two dates"),
        ({"columns.lon": {"type": "number"}}, "is a coordinate"),
        ({"geometry.method": "displace"}, "add `radius_m`"),
        ({"geometry.method": "public", "time": {"column": "day", "timezone": "UTC"}}, "time: method public"),
        ({"time": {"column": "day", "timezone": "Oslo"}}, "time.timezone: found 'Oslo'; write an IANA"),
        ({"schedule": "monthly"}, "schedule: found 'monthly'; write five cron fields"),
        ({"keep": [["price", "colour"]]}, "keep: found 'colour'"),
        ({"keep": [["price", "size"]], "independent": ["size"]}, "also listed under `independent`"),
    ],
)
def test_an_error_names_the_key_what_was_found_and_what_to_write(changes, message):
    with pytest.raises(InputError) as refusal:
        parse_contract(town.declared(changes), Path())

    assert message in refusal.value.message
    assert len(refusal.value.message.splitlines()) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (YAML + "dataset: other\n", "line 12 .*`dataset` is written twice"),
        ("dataset: [", "not valid YAML"),
        ("", "write keys with their values"),
        ("a: " + "[" * 50 + "]" * 50, "past the limit"),
        ("#" * 2**21, "over 1 MB"),
    ],
    ids=["repeated key", "broken", "empty", "deep", "large"],
)
def test_a_file_that_is_no_contract_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_windows_meet_exactly_across_a_change_of_clocks():
    days = list(Window.parse("2024-10-26", "2024-10-29", "Europe/Oslo").split("0 0 * * *", "Europe/Oslo"))

    assert [(day.end - day.start) / timedelta(hours=1) for day in days] == [24, 25, 24]
    assert [day.end for day in days[:-1]] == [day.start for day in days[1:]]
    assert days[1].label("Europe/Oslo") == "2024-10-27_2024-10-28"
    assert len({hour.label("Europe/Oslo") for hour in days[1].split("0 * * * *", "Europe/Oslo")}) == 25
