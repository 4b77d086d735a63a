"""The stages' names, in order. They are stored in the ledger, and name the home's folders."""

STAGES = ("ingest", "allocate", "perturb", "synthesize", "repair", "score", "gate")
READ_RECORDS = ("ingest", "perturb", "synthesize", "score")
