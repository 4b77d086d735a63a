"""Stage 4: attributes, for the locations of stage 3."""

import numpy as np

from privgeo_tasks import partitions
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.tables import measure_histograms
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements import checkpoints
from privgeo_tasks.measurements.scores import Ruler


def run(job: Job, ledger: Ledger) -> None:
    curator, columns, folder = Curator(job, ledger, "synthesize"), job.contract.columns, job.work / "synthesize"
    rulers = {name: Ruler.of(column, np.empty(0)) for name, column in columns.items()}
    noisy_counts = measure_histograms(curator, rulers) if rulers else []
    located = partitions.listed(job.work / "perturb")

    def draw(index: int) -> partitions.Columns:
        rng, size = (
            np.random.default_rng([curator.seed("attributes"), index]),
            len(partitions.read_table(located[index])),
        )
        drawn = {}
        for (name, ruler), counts in zip(rulers.items(), noisy_counts, strict=True):
            weights = counts[1:].clip(1)
            codes = rng.choice(len(weights), size, p=weights / weights.sum())
            drawn[name] = codes.astype(float) if ruler.edges is None else ruler.edges[codes]
        return drawn

    partitions.write_all(folder, len(located), draw)
    checkpoints.save_columns(folder, columns)
    checkpoints.save_expected(folder, dict.fromkeys(columns, 0.2))
