"""What is done to one count, and to a row of neighbouring counts."""

import numpy as np
from numpy.typing import ArrayLike

from multimorbid.outputs import is_small, rounded

__all__ = ["is_small", "pooled_bands", "rounded"]


def pooled_bands(counts: ArrayLike, largest_hidden: int) -> np.ndarray:
    """For bands in order, such as ages, the number of the wider band that each joins so that no count is small.

    `counts` has a row for each band, and a column for each count that must not be small. If even their totals are
    small, all the bands become one.
    """
    counts = np.asarray(counts, dtype=float)
    joined, band, gathered = np.zeros(len(counts), int), 0, np.zeros(counts.shape[1:])
    for place, row in enumerate(counts):
        joined[place], gathered = band, gathered + row
        if not is_small(gathered, largest_hidden).any():
            band, gathered = band + 1, np.zeros_like(gathered)
    while band and is_small(counts[joined >= band].sum(axis=0), largest_hidden).any():
        band -= 1
    return np.minimum(joined, band)
