"""From two layers of points to trips: estimate lengths and flows, fit a coupling to them, and pair the points."""
