import pyarrow as pa

from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import values


def test_accents_come_out_composed_however_they_were_typed():
    """Older pyarrow decomposes them."""
    typed = pa.array(["Caf\xe9", "Cafe\u0301"])

    assert values.identifiers(typed, Source(table="cafes")).to_pylist() == ["Caf\xe9"] * 2
