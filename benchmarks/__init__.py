"""Each module has `run(scratch)`, which times one feature beside a baseline in the same run."""
