"""Any number of new rows that are like a release. They come from the release alone, so its guarantee covers them."""

import math

import numpy as np
import pyarrow as pa

from privgeo_tasks.errors import InputError
from privgeo_tasks.methods import METHODS
from privgeo_tasks.reruns import tuning
from privgeo_tasks.reruns.published import Published

NOTICE = "Rows that privgeo drew to be like a differentially private release. They know no more than it does."


def sample_rows(release: Published, count: int, rng: np.random.Generator) -> pa.Table:
    """Release the release's rows again with little noise, repeated until there are enough, and keep `count` of them."""
    size, method = len(release.rows), release.certificate["geometry"]["method"]
    if not METHODS[method].keeps_features:
        repeats = math.ceil((count * (1 + tuning.SPARE_SHARE) + tuning.SPARE_ROWS) / max(size, 1))
    elif count <= size:
        repeats = 1
    else:
        raise InputError(f"With method {method}, each row needs a feature of its own. Ask for at most {size:,} rows.")
    privacy = {"epsilon": tuning.SAMPLE_EPSILON, "unit": "record"}
    with release.as_source(pa.concat_tables([release.rows] * repeats), privacy) as contract:
        drawn = release.rerun(contract, rng)
    return drawn.take(np.sort(rng.choice(len(drawn), count, replace=count > len(drawn))))
