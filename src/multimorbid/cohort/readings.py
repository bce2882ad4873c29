"""One measurement's values over time, as a shard holds them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.compute import kernel


class Readings(NamedTuple):
    """Person `i` owns the entries from `offsets[i]` up to `offsets[i + 1]`, in order of age.

    Each value holds from just after its age until the next entry. So it bears on no diagnosis of the same day.
    """

    offsets: np.ndarray  # int32
    age: np.ndarray  # float64; minus infinity for the first value of a covariate
    value: np.ndarray  # float64: the number, or the position among `levels`. NaN where the last value has expired
    levels: list[str] | None

    def at(self, rows: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """The values of the people in `rows` once those `ages` are reached, that day included. NaN if there is none."""
        found = np.full(len(rows), np.nan)
        _look_up(self.offsets, self.age, self.value, np.array(rows, np.int64), np.array(ages, float), found)
        return found

    def typed(self, values: np.ndarray) -> np.ndarray | pd.Categorical:
        """As a covariate's column is: numbers, or categories with the whole cohort's levels."""
        if self.levels is None:
            return values
        return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(np.int16), pd.Index(self.levels))


@kernel()
def _look_up(
    offsets: np.ndarray, age: np.ndarray, value: np.ndarray, rows: np.ndarray, ages: np.ndarray, found: np.ndarray
) -> None:
    for position, row in enumerate(rows):
        reached = -np.inf if np.isnan(ages[position]) else ages[position]
        low, high = np.int64(offsets[row]), np.int64(offsets[row + 1])
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if age[middle] <= reached else (low, middle)
        if low > offsets[row]:
            found[position] = value[low - 1]
