"""From noisy measurements to points and attributes."""
