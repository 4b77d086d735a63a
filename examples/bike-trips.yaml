# Trips by shared bike in San Francisco, from January to March 2014. See CREDITS.md.
dataset: bike-trips
source: {path: bike-trips.parquet, x: lon, y: lat, crs: "EPSG:4326"}  # where each trip starts
extent: [-122.45, 37.76, -122.37, 37.82]
place_on: {path: bike-stations.geojson}  # both ends of every released trip are stations
privacy:
  epsilon: 1
  delta: 1e-6
  unit: record  # one trip
  budget: {epsilon: 4, delta: 1e-5}
columns:
  to: {type: point, x: to_lon, y: to_lat}  # where it ends
  seconds: {type: integer, bounds: [60, 3600]}
  rider: {type: category, values: [Customer, Subscriber]}
