import numpy as np

from privgeo_tasks import api
from tests.support import tracts


def test_a_table_may_list_values_that_lie_far_apart(tmp_path):
    unknown, step = 10**15, 10**12
    cases = tracts.cases(tracts.layer()).assign(
        income=lambda rows: np.where(rows["age"] < 2, unknown, rows["age"] * step)
    )
    income = {"type": "integer", "bounds": [0, 9 * step], "step": step, "special": [unknown]}
    release = api.release(cases, tracts.write(tmp_path, {"columns": {"income": income}, "tables": [["income"]]}))
    published = release.tables["income"].set_index("income")["count"]
    assert abs(release.data["income"].value_counts().reindex(published.index, fill_value=0) - published).max() < 10
