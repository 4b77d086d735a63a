"""Polygons that lie in piles are refused before the charge, and those that merely overlap are not."""

import numpy as np
import pytest
import shapely

from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import runner
from tests.support import layers, town


def job_for(polygons, topology, folder):
    return town.job(
        layers.Layer(polygons).write(folder, sigma_m=1, topology=topology), town.new_home(folder / "its home")
    )


@pytest.mark.parametrize("topology", ["disjoint", "coverage"])
def test_a_pile_is_refused_with_nothing_spent(topology, tmp_path):
    job = job_for(layers.buffers(600), topology, tmp_path)
    with pytest.raises(InputError, match="topology: independent"):
        runner.run(job)
    with Ledger.of(job.home) as ledger:
        assert ledger.booking(job) is None


ALLOWED = {
    "a pile that may overlap": (lambda: layers.buffers(600), "independent"),
    "a small pile": (lambda: layers.buffers(100), "disjoint"),
    "nested": (lambda: shapely.buffer(shapely.Point(0, 0), 40.0 * np.arange(1, 600)), "disjoint"),
    "every border drawn twice": (lambda: shapely.buffer(layers.parcels(5000), 1, join_style="mitre"), "coverage"),
}


@pytest.mark.parametrize("name", ALLOWED)
def test_other_overlaps_are_left_to_repair(name, tmp_path):
    make, topology = ALLOWED[name]
    assert runner.check(job_for(polygons := make(), topology, tmp_path)).kept == len(polygons)
