import html

import geopandas
import numpy as np
import pandas
import pyarrow as pa
import pytest
import shapely
from pyproj import CRS

from privgeo_tasks import api
from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import data_frames
from privgeo_tasks.readers.opening import open_layer
from tests.support import town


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


@pytest.mark.parametrize("odd", [None, shapely.Point(), shapely.Point(1, 2, 3), shapely.box(0, 0, 1, 1)])
def test_a_table_is_written_in_parts_as_geopandas_writes_it_whole(tmp_path, monkeypatch, odd):
    monkeypatch.setattr(data_frames, "PARTITION_ROWS", 2)
    columns = {"mixed": [1, 2, "a"], "kind": pandas.Categorical(["a", None, "b"]), "price": [1.5, 2, np.nan]}
    data = geopandas.GeoDataFrame(columns, geometry=[shapely.Point(1, 2), shapely.Point(3, 4), odd], crs=25832)
    data["end"] = data.geometry.set_crs(4326, allow_override=True)

    data_frames.write_parquet(data, list(range(5)), tmp_path / "parts.parquet")

    data.astype({"mixed": "string"}).to_parquet(tmp_path / "whole.parquet")
    parts, whole = (open_layer(tmp_path / name, Source(path=name)) for name in ("parts.parquet", "whole.parquet"))
    ours, theirs = (pa.Table.from_batches(each.batches(whole.columns)) for each in (parts, whole))
    for name in ("mixed", "kind", "price"):
        assert ours[name].to_pylist() == theirs[name].to_pylist()
    for name in ("geometry", "end"):
        assert list(shapely.force_2d(shapely.from_wkb(ours[name]))) == list(shapely.force_2d(data[name]))
        assert CRS(parts.crs_by_column[name]) == data[name].crs
    assert parts.geometry == "geometry"
