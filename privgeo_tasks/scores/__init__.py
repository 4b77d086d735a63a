"""How a release is compared with its records, and what the gate makes of the noisy result."""
