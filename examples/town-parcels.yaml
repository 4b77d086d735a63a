# The parcels of an invented town, with a lake. See CREDITS.md.
dataset: town-parcels
source: {path: town-parcels.parquet}
extent: [14.975, 49.635, 15.025, 49.67]  # west, south, east, north
privacy:
  epsilon: 2
  delta: 1e-6
  unit: record  # one parcel
  budget: {epsilon: 8, delta: 1e-5}
geometry:
  method: displace  # every parcel is released: only its exact corners and its attributes are hidden
  radius_m: 0.25
  topology: coverage  # neighbours still share their edges, and the lake stays
columns:
  use: {type: category, values: [shops, homes, farms]}
  value: {type: integer, bounds: [0, 1000000]}
