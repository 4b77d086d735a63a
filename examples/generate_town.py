"""Write the town-*.parquet files, an invented town: python examples/generate_town.py"""

from pathlib import Path

import geopandas
import numpy as np
import shapely

CRS, CENTRE = "EPSG:32633", np.array([500_000, 5_500_000])
TOWN_RADIUS_M = 1500


def cells(rng, count):
    """Voronoi cells within the town, smallest at its centre."""
    seeds = shapely.multipoints(rng.normal(0, 0.6 * TOWN_RADIUS_M, (count, 2)))
    every = shapely.transform(shapely.get_parts(shapely.voronoi_polygons(seeds)), lambda xy: xy.round(2))
    return every[shapely.contains(shapely.Point(0, 0).buffer(TOWN_RADIUS_M), every)]


def remoteness(geometries):
    return shapely.distance(shapely.centroid(geometries), shapely.Point(0, 0)) / TOWN_RADIUS_M


def save(name, geometries, **columns):
    placed = shapely.transform(geometries, lambda xy: xy + CENTRE)
    layer = geopandas.GeoDataFrame(columns, geometry=placed, crs=CRS)
    layer.to_parquet(Path(__file__).with_name(name), compression="zstd")


def roads_and_crashes(rng, count=8000):
    """A public map of roads, and crashes on them: more on the wide ones, and four in ten at a junction."""
    roads = shapely.get_parts(shapely.line_merge(shapely.union_all(shapely.boundary(cells(rng, 400)))))
    lanes = rng.choice([1, 2, 4], len(roads), p=[0.5, 0.35, 0.15])
    save("town-roads.parquet", roads, lanes=lanes)

    risk = lanes * shapely.length(roads) * np.exp(rng.normal(-2 * remoteness(roads), 0.5))
    road = rng.choice(len(roads), count, p=risk / risk.sum())
    along = np.where(rng.random(count) < 0.4, rng.integers(2, size=count), rng.random(count))
    fixes = shapely.get_coordinates(shapely.line_interpolate_point(roads[road], along, normalized=True))
    hour = rng.normal(rng.choice([8, 17], count), 3).astype(int) % 24
    injury = rng.random(count) < 0.1 + 0.5 * remoteness(roads)[road]
    save("town-crashes.parquet", shapely.points(rng.normal(fixes, 1.5).round()), hour=hour, injury=injury)


def main():
    rng = np.random.default_rng(0)
    parcels = cells(rng, 5000)
    parcels = parcels[shapely.distance(parcels, shapely.Point(500, 300)) > 180]  # a lake
    out = remoteness(parcels) + rng.normal(0, 0.12, len(parcels))
    value = 150 * shapely.area(parcels) * np.exp(rng.normal(1 - 1.5 * out, 0.2))
    use = np.array(["shops", "homes", "farms"])[np.digitize(out, [0.3, 0.8])]
    save("town-parcels.parquet", parcels, use=use, value=value.round(-3).astype(int))

    streets = shapely.get_parts(shapely.line_merge(shapely.union_all(shapely.boundary(cells(rng, 1800)))))
    traffic = np.exp(rng.normal(8.5 - 2.5 * remoteness(streets), 0.4))
    save("town-streets.parquet", streets, daily_traffic=traffic.astype(int), is_lit=traffic > 900)
    roads_and_crashes(rng)


if __name__ == "__main__":
    main()
