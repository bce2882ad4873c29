"""What is done to one count, and to a row of neighbouring counts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from multimorbid.settings.disclosure import ROUND_TO

_FEWEST_POSSIBLE_VALUES = 3
"""Subtraction must leave a hidden count at least this many. With two, a guess is right half the time."""


def is_small(counts: ArrayLike, largest_hidden: int) -> np.ndarray:
    counts = np.asarray(counts, dtype=float)
    return (counts > 0) & (counts <= largest_hidden)


def rounded(counts: ArrayLike, largest_hidden: int) -> np.ndarray:
    """Counts as they may be published: NaN if small, else the nearest multiple of 5 that is not itself small."""
    counts = np.asarray(counts, dtype=float)
    if not largest_hidden:
        return counts
    least_shown = (largest_hidden // ROUND_TO + 1) * ROUND_TO
    nearest = np.where(counts > 0, np.maximum(np.round(counts / ROUND_TO) * ROUND_TO, least_shown), counts)
    return np.where(is_small(counts, largest_hidden), np.nan, nearest)


def covered(counts: np.ndarray, hidden: np.ndarray, sums: Sequence[np.ndarray], largest_hidden: int) -> np.ndarray:
    """Secondary suppression: a sum with a hidden part loses its smallest other parts too. `sums` lists their positions.

    Subtraction then gives only the hidden parts together. Which are lost never depends on a small count's value, since
    the choice would give that away.
    """
    hidden, is_large = hidden.copy(), counts > largest_hidden
    changed = True
    while changed:  # A cell hidden for one sum may be all that another sum lacks.
        changed = False
        for indices in sums:
            blank, others = (
                indices[hidden[indices] & (counts[indices] > 0)],
                indices[~hidden[indices] & is_large[indices]],
            )
            cover = counts[blank[is_large[blank]]].sum()
            is_exposed = len(blank) == 1 or cover < largest_hidden + _FEWEST_POSSIBLE_VALUES
            if len(blank) and len(others) and is_exposed:
                hidden[others[np.argmin(counts[others])]] = changed = True
    return hidden


def hidden_parts(counts: np.ndarray, largest_hidden: int) -> np.ndarray:
    """For rows that each divide a known total, the parts that are small or must be hidden with those."""
    small = is_small(counts, largest_hidden)
    sums = np.arange(counts.size).reshape(counts.shape)[small.any(axis=1)]
    return covered(counts.ravel(), small.ravel(), list(sums), largest_hidden).reshape(counts.shape)


def pooled_bands(counts: ArrayLike, largest_hidden: int) -> np.ndarray:
    """For bands in order, such as ages, the number of the wider band that each joins so that no count is small.

    `counts` has a row for each band, and a column for each count that must not be small. If even their totals are
    small, all the bands become one.
    """
    counts = np.asarray(counts, dtype=float)
    joined, band, gathered = np.zeros(len(counts), int), 0, np.zeros(counts.shape[1:])
    for position, row in enumerate(counts):
        joined[position], gathered = band, gathered + row
        if not is_small(gathered, largest_hidden).any():
            band, gathered = band + 1, np.zeros_like(gathered)
    while band and is_small(counts[joined >= band].sum(axis=0), largest_hidden).any():
        band -= 1
    return np.minimum(joined, band)
