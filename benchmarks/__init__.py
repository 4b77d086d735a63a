"""Each module's `run(scratch)` measures one feature: its speed beside a baseline, or its accuracy."""
