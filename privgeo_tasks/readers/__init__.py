"""Reading sources: one module for each format, and the rules by which text becomes values."""
