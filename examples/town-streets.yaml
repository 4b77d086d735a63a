# The streets of an invented town. See CREDITS.md.
dataset: town-streets
source: {path: town-streets.parquet}
extent: [14.975, 49.635, 15.025, 49.67]  # west, south, east, north
privacy:
  epsilon: 2
  delta: 1e-6
  unit: record  # one street, from junction to junction
  budget: {epsilon: 8, delta: 1e-5}
geometry:
  method: displace  # or `public`, with no radius, if only the attributes are sensitive
  radius_m: 1
  topology: network  # streets that met still meet
columns:
  daily_traffic: {type: integer, bounds: [0, 10000]}
  is_lit: {type: boolean}
