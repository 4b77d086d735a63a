# Every column of the King County house sales, with the rules that its rows obey. See CREDITS.md and docs/rules.md.
# It has an account of its own so that every example runs. Real contracts over the same records must share `dataset`.
dataset: king-county-rules
source: {path: king-county-sales.parquet, x: lon, y: lat, crs: "EPSG:4326"}
extent: [-122.55, 47.1, -121.3, 47.8]  # west, south, east, north
privacy:
  epsilon: 1
  delta: 1e-6
  unit: record  # one sale
  budget: {epsilon: 4, delta: 1e-5}  # for all releases together
columns:
  date: {type: date, bounds: [2014-05-01, 2015-05-31]}
  price: {type: integer, bounds: [0, 8000000]}
  bedrooms: {type: integer, bounds: [0, 10]}
  bathrooms: {type: number, bounds: [0, 8], step: 0.25}
  floors: {type: number, bounds: [1, 4], step: 0.5}
  sqft_living: {type: integer, bounds: [0, 14000]}
  sqft_above: {type: integer, bounds: [0, 10000]}
  sqft_basement: {type: integer, bounds: [0, 5000]}
  sqft_lot: {type: integer, bounds: [0, 2000000]}
  sqft_living15: {type: integer, bounds: [0, 7000]}
  sqft_lot15: {type: integer, bounds: [0, 1000000]}
  waterfront: {type: boolean}
  view: {type: category, values: [0, 1, 2, 3, 4]}
  condition: {type: category, values: [1, 2, 3, 4, 5]}
  grade: {type: integer, bounds: [1, 13]}
  yr_built: {type: integer, bounds: [1900, 2015]}
  yr_renovated: {type: integer, bounds: [1900, 2015], special: [0]}  # 0 means never
  zipcode: {type: category}
rules:
  - sqft_living == sqft_above + sqft_basement
  - yr_renovated == 0 or yr_renovated >= yr_built
