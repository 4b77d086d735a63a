"""Repair and geometric checks. They see noisy vertices and the shared-vertex structure, never a record."""
