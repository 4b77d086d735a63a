# Visits to an invented clinic. Each has a tract's code, and no coordinates.
dataset: town-visits
source: {path: town-visits.parquet, area: tract}
areas:
  tract: {path: town-tracts.parquet, field: code, population: residents}
privacy:
  epsilon: 1
  delta: 1e-6
  unit: record
  budget: {epsilon: 4, delta: 1e-5}
columns:
  age_group: {type: category, values: ["0-17", "18-44", "45-64", "65+"]}
  reason: {type: category, values: [asthma, fall, other]}
  nights: {type: integer, bounds: [0, 10]}
tables: [[tract], [tract, reason]]
