"""What rules add to a release: a sum of parts and a condition, beside the same columns with no rules."""

import numpy as np
import pyarrow as pa

from benchmarks import harness
from tests.support import town

SIZES = (100_000, 1_000_000)
AREA = {"type": "integer", "bounds": [0, 2000]}
COLUMNS = {"price": AREA, "yard": AREA, "total": AREA, "kind": town.CONTRACT["columns"]["kind"]}
RULES = ["total == price + yard", "kind == 'NO' or yard < 100"]


def run(scratch):
    for rows in SIZES:
        table = town.records(rows)
        price = table["price"].to_numpy()
        yard = np.where(table["kind"].to_numpy() == "NO", price // 2, price % 100)
        table = table.append_column("yard", pa.array(yard)).append_column("total", pa.array(price + yard))
        ruled, free = (
            harness.release(town.write(scratch / f"{rows}-{len(rules)}", {"columns": COLUMNS, "rules": rules}, table))
            for rules in (RULES, [])
        )
        harness.show(f"two rules, {rows:,} rows", ruled, "no rules", free)
