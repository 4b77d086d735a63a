"""Keeps the records, and measures them with noise. Only the custodian's own commands get exact figures from it."""
