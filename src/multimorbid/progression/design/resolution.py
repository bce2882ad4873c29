"""Windows that suit the precision with which onsets are dated."""

import numpy as np

from multimorbid.cohort import Cohort, owners

_UNITS = (1.0, 1 / 2, 1 / 4, 1 / 12)
SLACK = 2 / 365.25
"""Months and years differ in length by up to this much from their average."""
_FEWEST_GAPS = 30
_LEAST_SHARE = 0.9  # With exact dates, 13% of gaps lie this near a whole number of months.


def resolution_of(cohort: Cohort) -> float:
    """The year, half year, quarter or month to which onsets are dated, or 0 if they are dated more finely."""
    episodes = cohort.shards[0].load().episodes
    new = episodes.prevalent == 0
    gaps = np.diff(episodes.onset[new])[np.diff(owners(episodes.offsets)[new]) == 0]
    gaps = gaps[gaps > 7 * SLACK]
    fitting = (unit for unit in _UNITS if np.mean(np.abs(gaps - np.round(gaps / unit) * unit) <= SLACK) > _LEAST_SHARE)
    return next(fitting, 0.0) if len(gaps) >= _FEWEST_GAPS else 0.0


def in_whole_units(cuts: tuple[float, ...], unit: float) -> tuple[float, ...]:
    """A window that holds nine months of time, and a year's worth of onsets, would show a ratio of 1.33."""
    return tuple(np.unique(np.ceil(np.divide(cuts, unit) - 1e-6) * unit).round(6).tolist()) if unit else cuts
