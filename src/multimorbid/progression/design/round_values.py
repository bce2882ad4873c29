"""The values of a number at which its ratios are given."""

import numpy as np
import pandas as pd

from multimorbid.progression.design.summary import rounded_like

_FEW_VALUES = 8
_TAIL = 0.005


def round_values(sample: pd.Series, fewest: int) -> tuple[float, ...]:
    """Its own values if it has few, and else round ones within the data. Each has `fewest` people at or near it."""
    values = np.sort(sample.dropna().to_numpy(float))
    distinct, people = np.unique(values, return_counts=True)
    if len(distinct) <= _FEW_VALUES:
        return tuple(distinct[people >= fewest].tolist())
    tail = max(fewest, int(_TAIL * len(values)), 1)
    if len(values) < 2 * tail:
        return ()
    low, high = values[tail - 1], values[-tail]
    if low == high:
        return (float(low),)
    unit = 10.0 ** np.floor(np.log10((high - low) / 6))
    step = next(unit * times for times in (1, 2, 5, 10) if (high - low) / (unit * times) <= _FEW_VALUES)
    step = max(step, 1.0) if (distinct == distinct.round()).all() else step
    found = rounded_like(np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step, step) + 0.0
    near = np.searchsorted(values, found + step / 2) - np.searchsorted(values, found - step / 2)
    return tuple(found[near >= fewest].tolist())
