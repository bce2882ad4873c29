"""The levels into which a column divides people: its own if it is text, and round bands if it is a number."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid import limits

FEW_VALUES = 8  # Whole numbers with no more values than this, such as a grade, are shown one by one.
_MOST_BANDS = 7  # With the two open ends, as many rows as a table can give one column.
_OTHER = "Other"


class Scale(NamedTuple):
    """The levels of a column and, for a number, where each but the first begins. Levels may repeat."""

    levels: list[str]
    edges: np.ndarray | None = None

    def codes(self, values: pd.Series) -> np.ndarray:
        """Each value's position among the levels, or one past the last where it is missing."""
        codes = values.cat.codes.to_numpy() if self.edges is None else np.searchsorted(self.edges, values, "right")
        return np.where(values.isna(), len(self.levels), codes.astype(np.int64))


NUMBER_OF_CONDITIONS = Scale(["0", "1", "2 to 4", "5 to 9", "10 or more"], np.array([1, 2, 5, 10]))


def scale_of(sample: pd.Series, least_tail: int = 10, few_values: int = FEW_VALUES) -> Scale | None:
    """`None` for an identifier, or too few values to band. Over `least_tail` of the sample lie beyond each end edge."""
    if isinstance(sample.dtype, pd.CategoricalDtype):
        return Scale([str(level) for level in sample.cat.categories])
    values = np.sort(sample.to_numpy()[np.isfinite(sample.to_numpy())])
    distinct = np.unique(values)
    are_whole = bool((distinct == np.round(distinct)).all())
    if are_whole and 0 < len(distinct) <= few_values:
        edges = np.column_stack([distinct, np.nextafter(distinct, np.inf)]).ravel()
        return Scale([_OTHER, *(level for value in distinct for level in (f"{value:.0f}", _OTHER))], edges)
    is_identifier = are_whole and len(distinct) > len(values) / 2 and distinct[-1] > limits.AGE
    tail = max(least_tail, len(values) // 50)
    if is_identifier or len(values) <= 2 * tail + 1:
        return None
    return _bands(values[tail], values[-tail - 1])


def _bands(low: float, high: float) -> Scale | None:
    """Bands with round edges and open ends, so that no edge is anybody's value, least of all an extreme one."""
    if low == high:
        return None
    power = 10 ** np.floor(np.log10((high - low) / _MOST_BANDS))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= _MOST_BANDS)
    edges = np.round(np.arange(np.floor(low / step) + 1, np.floor(high / step) + 1) * step, 12)
    names = [f"{edge:,.12g}" for edge in edges]
    between = [f"{start} to under {end}" for start, end in pairwise(names)]
    return Scale([f"Under {names[0]}", *between, f"{names[-1]} or more"], edges)
