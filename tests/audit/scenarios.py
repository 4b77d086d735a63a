"""Inputs for the audit: each method, unit and column type, and the neighbours most likely to show a leak."""

import math
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import shapely
from hypothesis import strategies as st
from pyproj import Geod

from tests.support import town

WEST, SOUTH, EAST, NORTH = town.CONTRACT["extent"]
RADIUS_M, CAP = 20, 3
METRES_PER_DEGREE = 111_000
ROWS = 3000

EVERY_TYPE = {
    "price": {"type": "integer", "bounds": [0, 5000]},
    "size": {"type": "number", "bounds": [0, 900], "nullable": True},
    "kind": {"type": "category", "values": ["NO", "NA", "007", "unheld"]},
    "day": {"type": "date", "bounds": ["2020-01-01", "2026-01-01"]},
    "seen": {"type": "datetime", "bounds": ["2020-01-01", "2026-01-01"], "timezone": "Europe/Oslo"},
    "flag": {"type": "boolean", "nullable": True},
}
NO_DOMAINS = {"price": {"type": "integer"}, "kind": {"type": "category", "nullable": True}, "day": {"type": "date"}}
FEW = {name: EVERY_TYPE[name] for name in ("size", "kind")}
GENEROUS = {"privacy.epsilon": 8, "privacy.budget.epsilon": 8}  # so that small inputs reach the report

# No ordinary record has a null, the category `unheld`, or a value near a bound.
ODD_VALUES = {
    "price": [None, -1, 0, 5000, 10**15],
    "size": [None, math.nan, math.inf, 0.0, 900.0, 1e300],
    "kind": [None, "unheld", "undeclared", "", "NO"],
    "day": [None, date(1900, 1, 1), date(2026, 1, 1)],
    "seen": [None, datetime(2024, 10, 27, 2, 30), datetime(2030, 1, 1)],
    "flag": [None, True],
}
# Corners, the centre (where the first cells meet), a lonely spot, a crowd, and places that are dropped.
ODD_PLACES = [(WEST, SOUTH), (EAST, NORTH), ((WEST + EAST) / 2, (SOUTH + NORTH) / 2), (10.62, 59.99), (10.7, 59.91)]
DROPPED_PLACES = [(0.0, 0.0), (None, None)]

odd_values = st.fixed_dictionaries({name: st.sampled_from(values) for name, values in ODD_VALUES.items()})
anywhere = st.tuples(st.floats(WEST, EAST), st.floats(SOUTH, NORTH))


@dataclass(frozen=True)
class Neighbour:
    values: dict
    place: tuple = ODD_PLACES[3]
    rows: int = 1  # of the person who is added, where people have many
    feature: int = 0  # which is changed, where every feature is released
    bearing: float = 45


neighbours = st.builds(
    Neighbour,
    values=odd_values,
    place=st.sampled_from(ODD_PLACES + DROPPED_PLACES) | anywhere,
    rows=st.sampled_from([1, CAP, CAP + 1, 100]),
    feature=st.integers(0, ROWS - 1),
    bearing=st.floats(0, 360),
)
ONLY_NULLS = Neighbour(dict.fromkeys(ODD_VALUES), ODD_PLACES[2], rows=CAP)
EXTREME = Neighbour(
    {name: values[-1] for name, values in ODD_VALUES.items()} | {"kind": "unheld"}, ODD_PLACES[1], 100, 7
)


def _records(rows):
    table = town.records(rows)
    seen = table["day"].to_numpy().astype("datetime64[s]") + np.random.default_rng(1).integers(86_400, size=rows)
    return table.append_column("seen", pa.array(seen)).append_column("flag", pa.array(table["price"].to_numpy() > 250))


@dataclass(frozen=True)
class Points:
    changes: dict

    def original(self):
        return _records(ROWS)

    def neighbour(self, change):
        """One more unit. Its rows come first, and the others follow in another order."""
        rows = change.rows if "privacy.unit" in self.changes else 1
        lon, lat = change.place
        table = self.original()
        added = pa.Table.from_pylist([change.values | {"lon": lon, "lat": lat, "owner": -1}] * rows, table.schema)
        return pa.concat_tables([added, table.take(np.random.default_rng(2).permutation(ROWS))])


@dataclass(frozen=True)
class Features:
    changes: dict
    kind: str

    def original(self):
        return self._table(self._shapes())

    def neighbour(self, change):
        """One feature's attributes change and, under `displace`, its vertices move by the whole radius.

        Under `independent` they move alone, and so off other features' vertices; but one that was drawn aside moves
        onto another feature's.
        """
        shapes, geometry = self._shapes(), self.changes["geometry"]
        feature = change.feature % len(shapes)
        if geometry["method"] == "displace":
            xy, owner = shapely.get_coordinates(shapes, return_index=True)
            own = xy[owner == feature][: 1 if geometry.get("protect") else None]
            moves = (xy[:, None] == own).all(axis=2).any(axis=1)
            if self._is_independent:
                on_grid = shapely.get_coordinates(self._on_grid())
                returns = (owner == feature) & (xy != on_grid).any(axis=1)
                xy[returns] = on_grid[returns]
                moves &= (owner == feature) & ~returns
            ones = np.ones(moves.sum())
            moved = Geod(ellps="WGS84").fwd(*xy[moves].T, change.bearing * ones, RADIUS_M * ones)
            xy[moves] = np.column_stack(moved[:2])
            shapes = shapely.set_coordinates(shapes, xy)
        table = self._table(shapes)
        rows = table.to_pylist()
        rows[feature] |= change.values
        return pa.Table.from_pylist(rows[::-1], table.schema)

    @property
    def _is_independent(self):
        return "topology" not in self.changes["geometry"] and self.kind != "points"

    def _shapes(self):
        """Under `independent`, every other feature has its first vertex drawn aside by half the radius."""
        shapes = self._on_grid()
        xy, owner = shapely.get_coordinates(shapes, return_index=True)
        is_first = (xy == xy[np.searchsorted(owner, owner)]).all(axis=1)
        xy[is_first & (owner % 2 == 1) & self._is_independent, 1] += RADIUS_M / 2 / METRES_PER_DEGREE
        return shapely.set_coordinates(shapes, xy)

    def _on_grid(self):
        lon, lat = np.linspace(10.65, 10.85, 21), np.linspace(59.87, 59.98, 21)
        column, row = np.indices((20, 20)).reshape(2, -1)
        boxes = shapely.box(lon[column], lat[row], lon[column + 1], lat[row + 1])
        corners = shapely.get_coordinates(boxes).reshape(-1, 5, 2)
        lines = shapely.linestrings(corners[:, :3])
        ponds = (corners + 2 * corners[:, :4].mean(axis=1, keepdims=True)) / 3
        with_ponds = shapely.polygons(shapely.linearrings(corners), shapely.linearrings(ponds)[:, None])
        return {
            "points": shapely.centroid(boxes),
            "lines": lines,
            "polygons": boxes,
            "multi-part lines": shapely.multilinestrings(lines.reshape(2, -1).T),
            "multi-part polygons": shapely.multipolygons(np.column_stack([with_ponds[:200], boxes[200:]])),
        }[self.kind]

    def _table(self, shapes):
        geo = b'{"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB"}}}'
        table = _records(len(shapes)).append_column("geometry", pa.array(shapely.to_wkb(shapes)))
        return table.replace_schema_metadata({"geo": geo})


def _features(kind, columns=FEW, **geometry):
    radius = {"radius_m": RADIUS_M} if geometry["method"] == "displace" else {}
    return Features(
        GENEROUS | {"source": {"path": "town.parquet"}, "columns": columns, "geometry": geometry | radius}, kind
    )


PEOPLE = {"privacy.unit": {"column": "owner", "max_records": CAP}}
SCENARIOS = {
    "records": Points(GENEROUS | {"columns": FEW}),
    "every type": Points(GENEROUS | {"columns": EVERY_TYPE, "keep": [["price", "flag"]], "independent": ["day"]}),
    "people": Points(GENEROUS | PEOPLE | {"columns": FEW}),
    "undeclared domains": Points(GENEROUS | PEOPLE | {"columns": NO_DOMAINS}),
    "displaced points": _features("points", method="displace"),
    "displaced network": _features("lines", method="displace", topology="network", protect="vertex"),
    "displaced coverage": _features("polygons", method="displace", topology="coverage"),
    "independent multi-part lines": _features("multi-part lines", method="displace"),
    "independent multi-part polygons": _features("multi-part polygons", method="displace"),
    "multi-part coverage": _features("multi-part polygons", method="displace", topology="coverage"),
    "public polygons": _features("polygons", EVERY_TYPE | NO_DOMAINS, method="public", topology="coverage"),
}
