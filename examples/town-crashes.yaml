# Crashes on the roads of an invented town. See CREDITS.md.
dataset: town-crashes
source: {path: town-crashes.parquet}
extent: [14.975, 49.635, 15.025, 49.67]  # west, south, east, north
place_on:  # every released point lies on one of these public lines
  path: town-roads.parquet
  weight: lanes  # optional: where noise hides the detail, a road with more lanes gets more points
privacy:
  epsilon: 1
  delta: 1e-6
  unit: record  # one crash
  budget: {epsilon: 4, delta: 1e-5}
columns:
  hour: {type: integer, bounds: [0, 23]}
  injury: {type: boolean}
