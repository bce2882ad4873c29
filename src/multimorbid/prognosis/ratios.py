"""Hazard ratios, over all time and in each stretch of time since the diagnosis."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from multimorbid.description.intervals import q_values
from multimorbid.prognosis.exits import Exits
from multimorbid.prognosis.exposure import Exposure
from multimorbid.prognosis.poisson import rate_ratios

CRUDE, AGE_AND_SEX, ADJUSTED = "crude", "age and sex", "adjusted"
_BASELINE_YEARS = (0, 0.25, 1, 2, 3, 5, 7, 10, 15, 20, 30)
"""Short where rates change fast after a diagnosis, and longer as people grow fewer."""


def coarse_edges(windows: np.ndarray) -> np.ndarray:
    """The years since diagnosis between which matched people's baseline rates are constant."""
    return np.union1d(_BASELINE_YEARS, windows)


def cohort_ratios(exposure: Exposure, windows: np.ndarray, outcomes: np.ndarray) -> Iterator[pd.DataFrame]:
    """Against all the time that anybody lived without the diagnosis."""
    lived = exposure.years.any(axis=(0, 2))
    events, years, same_day = (each[..., lived, :][..., outcomes] for each in exposure)
    for since, until, used in _stretches(windows, np.append(windows, np.inf)):
        moved = same_day if since >= 0 else 0
        sides = np.stack([events[0] - moved, events[1:][used].sum(axis=0) + moved * (since == 0)])
        times = np.stack([years[0], years[1:][used].sum(axis=0)])
        totals = sides.sum(axis=1), times.sum(axis=1), sides[0].sum(axis=0)
        if np.isnan(since):
            yield _rows(CRUDE, since, until, rate_ratios(totals[0][None, :, None], totals[1][None, :, None]), *totals)
        yield _rows(AGE_AND_SEX, since, until, rate_ratios(sides[None], times[None]), *totals)


def matched_ratios(
    weighted: Exits, counted: Exits, comparators: np.ndarray, windows: np.ndarray
) -> Iterator[pd.DataFrame]:
    """`weighted` has the axes blocks, sides, and weights then their squares. `counted` has sides, and no weights."""
    ends = np.append(coarse_edges(windows)[1:], np.inf)
    for since, until, used in _stretches(windows, ends):

        def within(sums: np.ndarray, used: np.ndarray = used, with_first_day: bool = since == 0) -> np.ndarray:
            later = sums[..., 1:, :][..., used, :]
            later[..., 0, :] += with_first_day * sums[..., 0, :]
            return later

        events, years = within(weighted.events), within(weighted.years)
        estimates = rate_ratios(events[:, :, 0], years[:, :, 0], events[:, :, 1])
        totals = (within(sums).sum(axis=-2) for sums in (counted.events, counted.years, comparators))
        yield _rows(ADJUSTED, since, until, estimates, *totals)


def _stretches(windows: np.ndarray, ends: np.ndarray) -> Iterator[tuple[float, float, np.ndarray]]:
    """All time, and then each run of windows: its limits, and which of the intervals with these ends it holds."""
    yield np.nan, np.nan, np.ones(len(ends), bool)
    for since, until in combinations([0, *windows, np.inf], 2):
        if since or until < np.inf:
            yield since, until if until < np.inf else np.nan, (since < ends) & (ends <= until)


def _rows(adjustment: str, since: float, until: float, estimates: np.ndarray, *totals: Any) -> pd.DataFrame:
    (ratio, low, high, p_value), (events, years, comparators) = estimates, totals
    return pd.DataFrame(
        {
            "adjustment": adjustment,
            "since": float(since),
            "until": until,
            "hazard_ratio": ratio,
            "low": low,
            "high": high,
            "q_value": q_values(p_value),
            "events": events[1],
            "person_years": years[1],
            "comparison_events": events[0],
            "comparison_person_years": years[0],
            "comparison_people": np.ceil(comparators.round(6)),
        }
    )
