"""Geography: the extent, map projections, public polygons, the Hilbert curve and shapes as arrays."""
