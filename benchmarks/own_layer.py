"""What `displace` does to a layer of yours, measured against its true geometry. The output is not private.

python -m benchmarks.own_layer FILE TOPOLOGY [LAYER]
"""

import json
import math
import sys
import tempfile
from pathlib import Path
from unittest import mock

import geopandas
import numpy as np
import shapely

from privgeo_tasks.confidential.mechanisms import displacement
from tests.support import layers, town

SIGMA_SHARES = (0.01, 0.05, 0.25)  # of the median feature's width (the root of its area) or length
KEYS = 5
REAL_HOLE_M2 = 4


def release(source, topology, radius_m, key):
    """The released features in the source's order, and the certificate's facts."""
    source_rows, release_shapes = [], displacement._release

    def noting_rows(*arguments):
        shapes, source_rows[:] = release_shapes(*arguments)
        return shapes, np.array(source_rows)

    west, south, east, north = source.to_crs(4326).total_bounds.round(3).tolist()
    changes = {
        "source": {"path": "layer.parquet"},
        "extent": [west - 0.001, south - 0.001, east + 0.001, north + 0.001],
        "geometry": {"method": "displace", "radius_m": radius_m, "topology": topology},
        "columns": {},
    }
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(displacement, "_release", noting_rows):
        folder = Path(scratch)
        source.to_parquet(folder / "layer.parquet")
        (folder / "layer.yaml").write_text(json.dumps(town.declared(changes)))
        job = town.release(folder / "layer.yaml", town.new_home(folder / "home", f"{key:064x}"))
        released = geopandas.read_parquet(job.release / "data.parquet").geometry.iloc[np.argsort(source_rows)]
        return released, json.loads((job.release / "certificate.json").read_text())["geometry"]


def compare(source, released, facts, topology):
    """The share of neighbours kept, new holes or components, and the mean overlap with the truth."""
    crs, written = source.estimate_utm_crs(), released.to_numpy()
    assert len(written) == len(source) and shapely.is_valid(written).all() and not shapely.is_empty(written).any()
    assert topology != "coverage" or shapely.coverage_is_valid(written)
    if topology == "network":
        return facts["neighbours_kept_share"], abs(facts["components"] - facts["components_before"]), math.nan
    truth, moved = (shapely.make_valid(layer.to_crs(crs).to_numpy()) for layer in (source.geometry, released))
    before = layers.neighbours(source.geometry.to_numpy())
    lakes = shapely.union_all([hole for hole in layers.holes(truth) if hole.area > REAL_HOLE_M2])
    holes = geopandas.GeoSeries(layers.holes(written), crs=source.crs).to_crs(crs)
    overlaps = shapely.area(shapely.intersection(truth, moved)) / shapely.area(shapely.union(truth, moved))
    kept = len(before & layers.neighbours(written)) / len(before) if before else 1
    return kept, np.sum(~holes.dwithin(lakes, 2 * facts["sigma_m"])), overlaps.mean()


def main(path, topology, layer=None):
    source = geopandas.read_file(path, layer=layer, columns=[])
    source.geometry = source.force_2d()
    in_metres = source.to_crs(source.estimate_utm_crs())
    size_m = np.median(in_metres.length if topology == "network" else np.sqrt(in_metres.area))
    sigma_per_radius = release(source, topology, 0.01, 0)[1]["sigma_m"] / 0.01
    print(f"{Path(path).name} {layer or ''}: {len(source):,} features, median size {size_m:.3g} m, ε=1, {KEYS} keys")
    for share in SIGMA_SHARES:
        radius_m = float(f"{share * size_m / sigma_per_radius:.3g}")
        runs = [compare(source, *release(source, topology, radius_m, key), topology) for key in range(KEYS)]
        kept, new, overlap = np.transpose(runs)
        print(
            f"  σ {share:.0%}: radius {radius_m:g} m, least neighbours kept {kept.min():.1%}, "
            f"most new {'components' if topology == 'network' else 'holes'} {new.max():.0f}"
            + ("" if topology == "network" else f", mean overlap {overlap.mean():.2f}"),
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
