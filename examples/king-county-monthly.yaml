# The King County sales again, one release for each month. Backfill from 2014-05-01 to 2015-05-01.
# It has an account of its own so that both examples run. Real contracts over the same records must share `dataset`.
dataset: king-county-monthly
source: {path: king-county-sales.parquet, x: lon, y: lat, crs: "EPSG:4326"}
extent: [-122.55, 47.1, -121.3, 47.8]
time: {column: date, timezone: America/Los_Angeles, settle: 3 days}
schedule: "@monthly"
privacy:
  epsilon: 1
  delta: 1e-6
  unit: record  # a sale lies in one month, so each month has the whole cap
  budget: {epsilon: 2, delta: 1e-5}  # room to correct a month
columns:  # a month has under 2,500 sales, so few columns
  price: {type: integer, bounds: [0, 3000000]}
  sqft_living: {type: integer, bounds: [0, 8000]}
  bedrooms: {type: integer, bounds: [0, 8]}
