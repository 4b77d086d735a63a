import json
from datetime import UTC, datetime

import numpy as np
import pytest
import shapely

from privgeo_tasks.contract import Window, load_contract
from privgeo_tasks.errors import GateBlocked, InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline.access import prepare_paths
from privgeo_tasks.pipeline.replay import replay
from privgeo_tasks.release import verification
from privgeo_tasks.synthesis.points import PointModel
from tests.support import streets, town

ON_LAYER = {"place_on": {"path": "layer.parquet"}, "columns": None}


def write(folder, shapes_m, xy_m, changes=None, **fields):
    streets.write_layer(folder / "layer.parquet", shapes_m, **fields)
    return town.write(folder, ON_LAYER | (changes or {}), streets.records(xy_m))


def gaps_m(job, shapes_m):
    return streets.released_m(job).distance(shapely.union_all(shapes_m))


@pytest.mark.parametrize("layer", [streets.streets_m, streets.addresses_m, streets.buildings_m])
def test_every_point_lies_on_the_layer(tmp_path, layer):
    job = town.release(write(tmp_path, layer(), streets.on_streets_m(4000), crs=4326))
    gaps = gaps_m(job, layer())
    assert abs(len(gaps) - 4000) < 200
    assert gaps.max() < 0.02
    assert "says nothing about that address" in (job.release / "certificate.json").read_text()
    assert verification.faults(job.release) == []


@pytest.mark.parametrize("share", [0, 0.85])
def test_junctions_keep_their_share(tmp_path, share):
    job = town.release(write(tmp_path, streets.streets_m(), streets.on_streets_m(3000, at_junctions=share)))
    at_junctions = gaps_m(job, shapely.points(streets.junctions_m().reshape(-1, 2))) < 0.02
    assert at_junctions.mean() == pytest.approx(share, abs=0.05)


def test_a_busy_site_keeps_its_share_and_its_scores_are_fair(tmp_path):
    addresses_m = streets.addresses_m()
    xy_m = shapely.get_coordinates(addresses_m)[np.repeat([3, 60, 61, 100], [500, 6000, 1500, 2000])]
    job = town.release(write(tmp_path, addresses_m, xy_m))
    assert (gaps_m(job, addresses_m[60]) < 0.02).mean() == pytest.approx(0.6, abs=0.01)
    scores = json.loads((job.release / "certificate.json").read_text())["scores"]
    assert all(each["noisy_distance"] < 4 * each["sigma"] + 0.01 for each in scores)


def test_weights_share_out_what_the_counts_cannot_tell_apart(tmp_path):
    twins_m = shapely.points(streets.junctions_m()[3, 3] + [[0, 0], [0.02, 0.02], [0.04, 0.04]])
    changes = {"place_on.weight": "homes"}
    job = town.release(write(tmp_path, twins_m, np.tile(twins_m[0].coords, (4000, 1)), changes, homes=[1, 3, 0]))
    assert [(gaps_m(job, twin) < 0.01).mean() for twin in twins_m] == pytest.approx([0.25, 0.75, 0], abs=0.01)


def test_it_composes_with_a_boundary_areas_columns_a_window_and_a_cap_and_replays(tmp_path):
    west_m, south_m = streets.junctions_m()[0, 0] - 50
    wards_m = shapely.box([west_m, west_m + 700], south_m, [west_m + 700, west_m + 1200], south_m + 3000)
    streets.write_layer(tmp_path / "wards.parquet", wards_m, name=["west", "east"])
    changes = {
        "boundary": "wards.parquet",
        "areas": {"ward": {"path": "wards.parquet", "field": "name"}},
        "columns": {"kind": town.CONTRACT["columns"]["kind"]},
        "time": {"column": "day", "timezone": "UTC"},
        "privacy.unit": {"column": "owner", "max_records": 3},
        "privacy.epsilon": 4,
    }
    window = Window(datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 10, 1, tzinfo=UTC))
    job = town.release(write(tmp_path, streets.streets_m(), streets.on_streets_m(6000, 0.3), changes), window=window)
    released = streets.released_m(job)
    assert gaps_m(job, streets.streets_m()).max() < 0.02
    assert released.within(shapely.union_all(wards_m)).all()
    assert (released.within(wards_m[0]) == (released["ward"] == "west")).all()
    assert tmp_path / "layer.parquet" in prepare_paths(job, "ingest")[0]
    replay(job)


def test_the_gate_blocks_points_that_are_off_the_layer(tmp_path, monkeypatch):
    draw = PointModel.draw
    monkeypatch.setattr(PointModel, "draw", lambda *arguments: tuple(axis + 0.5 for axis in draw(*arguments)))
    with pytest.raises(GateBlocked, match="not points on the `place_on` layer"):
        town.release(write(tmp_path, streets.streets_m(), streets.on_streets_m(3000)))


def test_many_far_records_are_refused_before_spending_unless_accepted(tmp_path):
    xy_m = streets.on_streets_m(3000)
    xy_m[:700, 0] -= 3000
    job = town.job(write(tmp_path, streets.streets_m(), xy_m))
    with pytest.raises(InputError, match="over 20% of the records lie more than 100 m from the layer"):
        town.release(tmp_path / "town.yaml", job.home)
    with Ledger(job.home.ledger_url) as ledger:
        assert ledger.account("town") is None

    job = town.release(write(tmp_path, streets.streets_m(), xy_m, {"accept.off_layer": True}), job.home)
    assert "700 lie far from" in job.tally_file.read_text()
    assert abs(len(streets.released_m(job)) - 3000) < 200


@pytest.mark.parametrize(
    ("shapes_m", "weights", "message"),
    [
        ([streets.streets_m()[0], streets.addresses_m()[0]], [1, 1], "mixes kinds of geometry"),
        ([None, shapely.Point()], [1, 1], "holds no lines, points or polygons"),
        (streets.addresses_m()[:2], [1, -1], "none missing or below zero"),
        (streets.addresses_m()[:2], [1, None], "none missing or below zero"),
        (streets.addresses_m()[:2], [0, 0], "not all zero"),
        ([shapely.Point(0, 0)], [1], "inside the extent"),
        ([shapely.LineString([(0, 0), (9, 9)])], [1], "inside the extent"),
        ([shapely.box(0, 0, 9, 9)], [1], "inside the extent"),
    ],
)
def test_an_unusable_layer_is_refused(tmp_path, shapes_m, weights, message):
    with pytest.raises(InputError, match=f"^place_on: .*{message}"):
        town.release(write(tmp_path, shapes_m, streets.on_streets_m(10), {"place_on.weight": "w"}, w=weights))


def test_only_synthetic_points_can_be_placed(tmp_path):
    with pytest.raises(InputError, match="place_on: remove it"):
        load_contract(town.write(tmp_path, ON_LAYER | {"geometry.method": "public"}))
