"""A hash of each identifier, which decides a person's shard, position and folds."""

import numpy as np
import pyarrow as pa

from multimorbid.compute import kernel


def keys_of(persons: pa.StringArray) -> np.ndarray:
    """Our own hash, because those of DuckDB and Arrow may change between versions, and results would with them."""
    _, offsets, text = persons.buffers()
    bounds = np.frombuffer(offsets, np.int32)[persons.offset : persons.offset + len(persons) + 1]
    keys = np.empty(len(persons), np.uint64)
    _hash(np.array(bounds), np.array(np.frombuffer(text, np.uint8)), keys)
    return keys


@kernel()
def _hash(bounds: np.ndarray, text: np.ndarray, keys: np.ndarray) -> None:
    """FNV-1a, then the finaliser of SplitMix64, so that consecutive numbers land far apart."""
    for row in range(len(keys)):
        key = np.uint64(0xCBF29CE484222325)
        for position in range(bounds[row], bounds[row + 1]):
            key = (key ^ np.uint64(text[position])) * np.uint64(0x100000001B3)
        key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        keys[row] = key ^ (key >> np.uint64(31))
