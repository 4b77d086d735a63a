"""One short file for each task. Each has `run(job, ledger)`."""
