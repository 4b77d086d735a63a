import html
import re

import geopandas
import numpy as np
import pytest

from privgeo_tasks import api
from tests.support import town
from tests.support.programs import ROOT


def layer():
    table = town.records().to_pandas()
    return geopandas.GeoDataFrame(table, geometry=geopandas.points_from_xy(table.lon, table.lat), crs=4326)


def test_a_geodataframe_gives_the_release_that_its_file_gives(tmp_path, home):
    from_file = town.release(town.write(tmp_path), town.new_home(tmp_path / "other"))
    data = layer().astype({"price": object, "kind": "category"})
    data["unused"] = [object()] * len(data)

    release = api.release(data, town.declared({"source": None}))

    assert (release.folder / "data.parquet").read_bytes() == (from_file.release / "data.parquet").read_bytes()
    assert len(release.data) == release.certificate["rows"]
    assert html.escape(release.report.read_text()) in release._repr_html_()
    assert not list((home.root / "diagnostics").rglob("*.parquet"))


def test_the_api_and_the_command_share_one_ledger(tmp_path):
    contract = town.write(tmp_path, {"privacy.budget": {"epsilon": 1, "delta": 1e-6}})
    first = api.release(layer(), contract)

    assert api.release(town.records().to_pandas(), contract).certificate == first.certificate
    assert town.privgeo("run", contract, "--label", "more").returncode == 3
    with pytest.raises(api.BudgetRefused):
        api.release(None, contract, label="more")


def test_the_release_is_in_the_crs_of_the_data():
    release = api.release(layer().to_crs(25832), town.declared())

    assert release.data.crs == "EPSG:25832"
    assert np.median(release.data.to_crs(4326).geometry.y) == pytest.approx(59.91, abs=0.01)


def test_data_with_no_crs_is_refused():
    with pytest.raises(api.InputError, match="CRS"):
        api.release(layer().set_crs(None, allow_override=True), town.declared({"source": None}))


@pytest.mark.slow
def test_the_examples_in_the_reference_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    examples, names = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL), {}

    exec("\n".join(examples), names)

    assert isinstance(names["release"], api.Release)
    assert names["refused"]
