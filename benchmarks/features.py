"""Each feature through the command and the Python API, at a usual size and at ten times that."""

import json
import sys
import tempfile

import geopandas
import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import shapely

from benchmarks import codes, harness, inputs, place_on, trips

USUAL_ROWS, GROWTH = 20_000, 10
RELEASE = "import sys; from privgeo_tasks import api; api.release(None, sys.argv[1])"
INTERVAL = "import sys; from privgeo_tasks import api; api.Release(sys.argv[1]).interval(lambda rows: rows.c0.mean())"
EXPORT = "import sys; from privgeo_tasks import api; api.export(*sys.argv[1:])"


def run(scratch):
    usual, large = (timings(scratch / str(rows), rows) for rows in (USUAL_ROWS, GROWTH * USUAL_ROWS))
    for work, timing in large.items():
        harness.show(f"{work}, {GROWTH * USUAL_ROWS:,} rows", timing, f"{USUAL_ROWS:,}", usual[work], GROWTH)


def timings(folder, rows):
    folder.mkdir()
    points, found = inputs.points(folder, rows), {}
    lonlat = shapely.get_coordinates(geopandas.read_parquet(points.with_suffix(".parquet")).geometry)
    contracts = {
        "points": points,
        "codes and tables": codes.coded(points, rows // 50, [["tract"], ["tract", "c4"]]),
        "streets": place_on.on_layer(points, place_on.streets(lonlat[: rows // 2])),
        "trips": trips.with_destinations(points),
        "rules": with_rules(points),
        "target and keep": changed(points, "asked", target="c0", keep=[["c1", "c4", "c5"]]),
    }
    for name, contract in contracts.items():
        found[f"{name}, command"] = harness.release(contract)
        with tempfile.TemporaryDirectory() as home:
            found[f"{name}, API"] = harness.process(sys.executable, "-c", RELEASE, contract, PRIVGEO_HOME=home)
    return {work: harness.Timing(each.seconds) for work, each in (found | around_a_release(points, rows)).items()}


def around_a_release(points, rows):
    """The work that needs a contract or a release, and no budget. Each has an empty cache."""
    folder, dataset, api = points.parent, points.stem, (sys.executable, "-c")
    release, settings = folder / "home" / "releases" / dataset / "all", {"PRIVGEO_HOME": str(folder / "home")}
    harness.process(harness.PRIVGEO, "run", points, **settings)
    commands = {
        "mock": (harness.PRIVGEO, "mock", points, "--rows", rows, "--output", folder / "mock.parquet"),
        "rehearse": (harness.PRIVGEO, "rehearse", points, "--rows", rows, "--output", folder / "rehearsal"),
        "sample": (harness.PRIVGEO, "sample", release, "--rows", rows, "--output", folder / "sample.parquet"),
        "replicates": (harness.PRIVGEO, "replicates", release, "--output", folder / "replicates"),
        "interval, API": (*api, INTERVAL, release),
        "export": (harness.PRIVGEO, "export", dataset, "--output", folder / "command.gpkg"),
        "export, API": (*api, EXPORT, dataset, folder / "api.gpkg"),
        "withdraw": (harness.PRIVGEO, "withdraw", dataset, "all", "--reason", "A benchmark"),
    }
    return {
        work: harness.process(*command, PRIVGEO_CACHE=str(folder / f"cache of {work}"), **settings)
        for work, command in commands.items()
    }


def with_rules(points):
    """Write the points with a sum of two columns, and a contract with that rule and a condition."""
    table, columns = pq.read_table(points.with_suffix(".parquet")), json.loads(points.read_text())["columns"]
    extra = np.where(table["c5"], table["c3"].to_numpy() * 5000, 0)
    table = table.append_column("extra", [extra]).append_column("total", pc.add(table["c0"], extra))
    pq.write_table(table, points.with_name("rules.parquet"))
    columns |= {name: {"type": "integer", "bounds": [0, 10**7]} for name in ("c0", "extra", "total")}
    rules = ["total == c0 + extra", "c5 or extra == 0"]
    return changed(points, "rules", source={"path": "rules.parquet"}, columns=columns, rules=rules)


def changed(contract, name, **keys):
    """Write a copy of a contract with other keys, and return its path."""
    path = contract.with_name(f"{name}.yaml")
    path.write_text(json.dumps(json.loads(contract.read_text()) | keys))
    return path
