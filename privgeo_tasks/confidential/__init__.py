"""The only code that sees records. It returns noisy measurements only."""
