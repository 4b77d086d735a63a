"""The part of stage 3 that counts records by area and in the contract's `tables`."""

from privgeo_tasks.checkpoints.tables import save_tables
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms.areas import measure_areas
from privgeo_tasks.confidential.mechanisms.count_tables import measure_tables
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.measurements.areas import NoisyAreas
from privgeo_tasks.measurements.count_tables import measured_tables
from privgeo_tasks.synthesis.whole_counts import Totals, key_totals, table_counts

PUBLISHED_SIGMA = 0.1  # points are held to a published count as if it had almost no noise


def count_areas(curator: Curator, frame: Frame) -> dict[str, Totals]:
    """Measure the tables, save those that are published, and return the totals of each layer that they count by."""
    contract = curator.contract
    measured = measure_tables(curator, measured_tables(contract, frame, curator.charges))
    totals, published = key_totals(measured, frame), measured[: len(contract.tables)]
    save_tables(curator.job, [(each, table_counts(each, totals, frame.areas)) for each in published])
    return {area: totals[area] for area in contract.counted_areas}


def count_points_by_area(curator: Curator, frame: Frame) -> list[NoisyAreas]:
    """Return every layer's noisy counts, for records that have points. A layer that a table counts by costs no more."""
    totals = count_areas(curator, frame)
    others = measure_areas(curator, [layer for name, layer in frame.areas.items() if name not in totals])
    return others + [NoisyAreas(frame.areas[name], each.counts, PUBLISHED_SIGMA) for name, each in totals.items()]
