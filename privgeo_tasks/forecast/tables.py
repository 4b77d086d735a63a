"""Whether published tables are so noisy that the rows, which agree with them, would be blocked."""

import math

from privgeo_tasks.contract import Contract
from privgeo_tasks.forecast.scoring import likely_scores
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.measurements.count_tables import published_tables
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.scores.verdict import thresholds_of

# A column's typical distance, over the noise in its table's total as a share of the records.
KS_OF_NOISE = 1.5  # 0.9 to 1.8 was seen on skewed ages, since noise fills the values that no record has
VARIATION_OF_NOISE = 0.4  # half a normal error's mean size, to be multiplied by the root of the categories


def causes(contract: Contract, frame: Frame, rows: int) -> list[str]:
    """The cause for refusal, if a column's totals would be mostly noise. They come from its smallest table."""
    if not (contract.tables and rows) or contract.accept.likely_block:
        return []
    plan = make_plan(contract)
    tables = published_tables(contract, frame, {charge.name: charge for charge in plan})
    tables.sort(key=lambda table: math.prod(table.shape))
    for score, band in likely_scores(contract, plan, rows).gated(thresholds_of(contract)).items():
        name = score.subject
        if name not in contract.columns or not (table := next((each for each in tables if name in each.keys), None)):
            continue
        cells, column = math.prod(table.shape), contract.columns[name]
        factor = KS_OF_NOISE if column.is_ordered else VARIATION_OF_NOISE * math.sqrt(column.category_count)
        if factor * math.sqrt(cells * table.noise.variance) / rows > band:
            remedy = f"add the table [{name}], " if len(table.keys) > 1 else ""
            return [
                f"tables: [{', '.join(table.keys)}] has {cells:,} cells, whose noise would swamp the totals of "
                f"{name!r} in {rows:,} records. The rows agree with the tables, so the gate is likely to block. You "
                f"can {remedy}give that table fewer cells, or raise ε. "
                "To spend anyway, set `accept.likely_block: true`."
            ]
    return []
