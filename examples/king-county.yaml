# House sales in King County, Washington, from May 2014 to May 2015. See CREDITS.md.
dataset: king-county-sales
source: {path: king-county-sales.parquet, x: lon, y: lat, crs: "EPSG:4326"}
extent: [-122.55, 47.1, -121.3, 47.8]  # west, south, east, north
boundary: king-county-outline.geojson  # public; it keeps points out of Puget Sound
privacy:
  epsilon: 1
  delta: 1e-6
  unit: record  # one sale
  budget: {epsilon: 4, delta: 1e-5}  # for all releases together
columns:  # anything not listed never leaves ingestion
  price: {type: integer, bounds: [0, 3000000]}
  sqft_living: {type: integer, bounds: [0, 8000]}
  sqft_lot: {type: integer, bounds: [0, 100000]}
  yr_built: {type: integer, bounds: [1900, 2015]}
  bedrooms: {type: integer, bounds: [0, 8]}
  grade: {type: integer, bounds: [1, 13]}
  condition: {type: category, values: [1, 2, 3, 4, 5]}
  view: {type: category, values: [0, 1, 2, 3, 4]}
