import numpy as np

from privgeo_tasks import api
from tests.support import town, tracts

LAYER = tracts.layer()


def test_a_table_gives_no_count_for_areas_that_the_extent_leaves_out(tmp_path):
    west, south, east, north = town.CONTRACT["extent"]
    changes = {"extent": [west, south, (west + east) / 2, north], "accept.outside": True, "tables": [["sex", "tract"]]}
    release = api.release(None, tracts.write(tmp_path, changes))
    assert list(release.tables["sex-tract"]["tract"]) == 2 * list(LAYER["GEOID"][: len(LAYER) // 2])
    assert release.certificate["tables"][0]["cells"] == len(LAYER)


def test_a_found_category_that_a_rule_names_is_not_split_by_letter_case(tmp_path):
    cases = tracts.cases(LAYER)
    cases["kind"] = np.where(cases["age"] < 5, "FLAT", "house")
    changes = {"columns.kind": {"type": "category"}, "rules": ["kind != 'Flat' or age < 5"]}
    rows = api.release(cases, tracts.write(tmp_path, changes)).data
    assert "FLAT" not in set(rows["kind"]) and 0.4 < (rows["kind"] == "Flat").mean() < 0.6
