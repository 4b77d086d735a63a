"""Names for the types of NumPy arrays, and the blocks in which long ones are worked on."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Counts = Integers
Indices = Integers  # positions in another array
Mask = NDArray[np.bool_]

BLOCK_ROWS = 1 << 16  # arrays this short stay in the processor's cache, and reuse the memory of those before


def blocks(rows: int, block_rows: int = BLOCK_ROWS) -> list[slice]:
    """Cut so many rows into consecutive blocks. No rows make one empty block."""
    return [slice(start, start + block_rows) for start in range(0, max(rows, 1), block_rows)]
