"""A contract as people really type it."""

import pytest

from privgeo_tasks.contract import load_contract
from privgeo_tasks.errors import InputError

CLEAN = """\
dataset: town
source: {path: town.csv, decimal: comma}
extent: [10.6, 59.85, 10.9, 60.0]
privacy: {epsilon: 1, delta: 1e-6, unit: record, budget: {epsilon: 4, delta: 1e-5}}
columns:
  price: {type: integer, bounds: [0, 3000000]}
  rent: {type: integer, bounds: [0, 3000000], nullable: true}
  kind: {type: category, values: [TODO, "null"]}
output: {formats: [csv, gpkg]}
"""


def load(text, folder, encoding="utf-8"):
    (folder / "a.yaml").write_text(text, encoding)
    return load_contract(folder / "a.yaml")


@pytest.mark.parametrize(
    "changes",
    [
        {"  ": "\xa0\xa0", ": ": ":\xa0"},
        {"\n": "\r\n"},
        {"3000000": "3_000_000", "true": "Yes"},
        {"3000000": "3e6", "comma": '","'},
        {"columns:": "crs: null\ntime: ~\ngate:\ncolumns:"},
        {"price: {": "price: &money {", "rent: {type: integer, bounds: [0, 3000000]": "rent: {<<: *money"},
        {"[csv, gpkg]": "[GeoPackage, parquet, CSV]"},
    ],
)
def test_other_spellings_mean_the_same(changes, tmp_path):
    text = CLEAN
    for clean, typed in changes.items():
        text = text.replace(clean, typed)
    assert load(text, tmp_path) == load(CLEAN, tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_what_powershell_saves_is_read(encoding, tmp_path):
    assert load(CLEAN, tmp_path, encoding) == load(CLEAN, tmp_path)


@pytest.mark.parametrize(
    ("clean", "typed", "advice"),
    [
        ("  price", "\tprice", "line 6.*spaces, not tabs"),
        ("town.csv", r'"C:\Users\town.csv"', "Windows path in single quotes"),
        ("town.csv", "*.csv", "quotes around a value that starts with"),
        ("town.csv", "town-{start:%Y}.csv", "Put quotes around"),
        ("3000000]}", "3,000,000]}", "columns.price.bounds.*comma"),
        ("{type: integer, bounds: [0, 3000000]}", "integer", "columns.price.*{type: integer}"),
        ("path: town.csv, ", "", "source: write either `path`"),
        ("gpkg", "kml", "output.formats.*'geojson'"),
        (CLEAN, "", "is empty"),
    ],
)
def test_a_slip_gets_advice(clean, typed, advice, tmp_path):
    with pytest.raises(InputError, match=advice):
        load(CLEAN.replace(clean, typed), tmp_path)
