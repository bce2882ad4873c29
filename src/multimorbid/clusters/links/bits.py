"""Sets of years of age, kept as the bits of two 64-bit words."""

import numpy as np

from multimorbid.compute import kernel


@kernel(inline=True)
def count_bits(word: np.uint64) -> int:
    """The compiler knows this loop, and makes it one instruction."""
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@kernel(inline=True)
def add_years(young: np.uint64, old: np.uint64, by_age: np.ndarray) -> None:
    """Add 1 at each year of age in the set."""
    for half in range(2):
        word = old if half else young
        while word:
            by_age[64 * half + count_bits(~word & (word - np.uint64(1)))] += 1
            word &= word - np.uint64(1)
