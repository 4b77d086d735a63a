"""Keyed hashes of rows, each a function of its own row alone."""

import hashlib
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.privacy.noise import encrypt_blocks

Hashes = NDArray[np.uint64]  # two words a row
HASHED_AS = "hashed as "  # a column whose name starts so is hashed in place of the column that it names


def hash_rows(key: bytes, table: pa.Table) -> Hashes:
    """Return a keyed hash of each row. It is CBC-MAC, a pseudorandom function because all rows have one length."""
    names = [name for name in table.column_names if not name.startswith(HASHED_AS)]
    columns = [table[HASHED_AS + name if HASHED_AS + name in table.column_names else name] for name in names]
    words = (word for column in columns for word in _words(column.combine_chunks()))
    state = np.zeros((table.num_rows, 2), np.uint64)
    while pair := list(islice(words, 2)):
        for half, word in enumerate(pair):
            state[:, half] ^= word
        state = encrypt_blocks(key, state)
    return state


def _words(column: pa.Array) -> Iterator[NDArray[np.uint64]]:
    """Yield a column as 64-bit words: one for a number, and two for the digest of anything else."""
    if pa.types.is_floating(column.type):
        numbers = column.to_numpy() + 0.0  # one spelling of zero
        numbers[np.isnan(numbers)] = np.inf  # and of NaN
        yield numbers.view(np.uint64)
        return
    encoded = column.cast(pa.binary()).dictionary_encode(null_encoding="encode")
    digests = b"".join(
        bytes(16) if value is None else hashlib.blake2b(value, digest_size=16).digest()
        for value in encoded.dictionary.to_pylist()
    )
    yield from np.frombuffer(digests, "<u8").reshape(-1, 2)[encoded.indices.to_numpy()].T
