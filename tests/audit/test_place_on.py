import pyarrow as pa
import pytest

from tests.audit.auditor import Run
from tests.audit.scenarios import CAP, GENEROUS, PEOPLE
from tests.support import streets, town


@pytest.mark.slow
@pytest.mark.parametrize("layer", [streets.streets_m, streets.addresses_m])
def test_on_a_layer_a_neighbour_changes_nothing_but_the_noisy_answers(tmp_path, layer):
    streets.write_layer(tmp_path / "layer.parquet", layer())
    changes = GENEROUS | PEOPLE | {"place_on.path": "layer.parquet", "columns": None}
    table = streets.records(streets.on_streets_m(3000, at_junctions=0.3))
    original = Run(town.write(tmp_path, changes, table))
    assert original.outcome == "promoted"
    assert ("junctions" in original.asked) == (layer is streets.streets_m)

    empty_corner_m, half_m = streets.junctions_m()[-2, -2], streets.BLOCK_M / 2
    midway_between_roads, midway_between_addresses = empty_corner_m + half_m, empty_corner_m + 30 + half_m
    for place_m in (midway_between_roads, midway_between_addresses, empty_corner_m, empty_corner_m + 3000):
        added = streets.records(place_m[None].repeat(CAP + 1, axis=0))
        added = added.set_column(added.schema.get_field_index("owner"), "owner", pa.array([-1] * len(added)))
        Run(town.write(tmp_path, changes, pa.concat_tables([added, table])), original)
