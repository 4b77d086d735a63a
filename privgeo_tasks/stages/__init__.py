"""One short file for each task. Each has `run(job, ledger)`, and writes to its own folder under `job.work`."""

STAGES = ("ingest", "allocate", "perturb", "synthesize", "repair", "score", "gate")
READ_RECORDS = ("ingest", "perturb", "synthesize", "score")
