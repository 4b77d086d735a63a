"""The gate's geometry check fails on each broken promise."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from privgeo_tasks import checkpoints
from privgeo_tasks.release.geometry_check import geometry_fault, published_geometry_fault
from tests.support import layers


def moved(geometry, east_m):
    return shapely.transform(geometry, lambda xy: xy + np.array([east_m, 0]))


def bow_tie(square):
    return shapely.Polygon(shapely.get_coordinates(square)[[0, 2, 1, 3]])


def pierced(square):
    return shapely.orient_polygons(square - square.centroid.buffer(0.2))


def fault_after(damage, geometries, topology, folder):
    """Damages the most central feature of a release."""
    released = layers.Layer(geometries, crs="EPSG:25832").release(folder, sigma_m=0.5, topology=topology)
    assert geometry_fault(released.job) is None
    written = list(released.written)
    central = int(np.argmin(shapely.distance(released.in_metres, shapely.Point(1, 1))))
    written[central : central + 1] = damage(written[central])
    table = pa.table({"geometry": pa.array(shapely.to_wkb(written), pa.binary())})
    pq.write_table(table, released.job.work / "repair" / "data.parquet")
    return geometry_fault(released.job)


@pytest.mark.parametrize(
    ("topology", "damage", "fault"),
    [
        ("independent", lambda square: [], "15 features in place of 16"),
        ("independent", lambda square: [shapely.Polygon()], "empty"),
        ("independent", lambda square: [square.boundary], "another dimension"),
        ("independent", lambda square: [bow_tie(square)], "not valid"),
        ("independent", lambda square: [square.reverse()], "wrong way"),
        ("independent", lambda square: [moved(square, 70)], "not inside the extent"),
        ("disjoint", lambda square: [moved(square, 3)], "overlap"),
        ("coverage", lambda square: [moved(square, 3)], "overlap"),
        ("coverage", lambda square: [pierced(square)], "1 new gaps"),
    ],
)
def test_polygons(topology, damage, fault, tmp_path):
    assert fault in fault_after(damage, layers.blocks(4), topology, tmp_path)


def test_lines_that_part(tmp_path):
    assert "no longer" in fault_after(lambda line: [moved(line, 0.001)], layers.streets(20), "network", tmp_path)


def test_a_missing_point(tmp_path):
    points = shapely.centroid(layers.blocks(4))
    assert "15 features in place of 16" in fault_after(lambda point: [], points, "independent", tmp_path)


def test_a_stranger_can_check_the_published_file(tmp_path):
    job = layers.Layer(shapely.buffer(layers.blocks(3), 2)).release(tmp_path).job
    published, frame = job.release / "data.parquet", checkpoints.FRAME.load(job)
    assert published_geometry_fault(published, frame, "independent") is None
    assert "overlap" in published_geometry_fault(published, frame, "disjoint")
