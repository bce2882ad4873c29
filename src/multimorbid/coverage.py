"""When a source's records stop, told from their dates in a way that no stray row can sway."""

import numpy as np
import pandas as pd

YEAR = 366
"""In days. A number of records on each day is a series indexed by whole days since 1970, in order."""
PRESENT = float(np.datetime64("2027-01-01").astype(int))
"""Any day up to this one has surely come, and a later one only if the records show it. The computer's clock is not
asked, so that a result does not depend on the day on which it is made."""
_FAR_FUTURE = float(np.datetime64("2060-01-01").astype(int))  # After any real record, and before MIMIC's, from 2100.
_MANY = 20  # The fewest of which a twentieth is a whole record.
# Records go on while they come at a third of their recent rate. A silence that lacks more than two records at that
# rate is six of the usual gaps long, which chance makes one time in 400.
_SLOWEST, _LACKING = 1 / 3, 2


def are_many(records: pd.Series) -> bool:
    """Whether there are enough to tell a stray date from the rest."""
    return bool(records.sum() >= _MANY)


def are_shifted(records: pd.Series) -> bool:
    """Whether dates were moved far into the future to hide who people are, so that the calendar means nothing."""
    return bool(2 * records[records.index > _FAR_FUTURE].sum() > records.sum())


def thin_out_with_the_people(records: pd.Series, ends: pd.Series, day: float) -> bool:
    """Whether records grow scarce after `day` only because fewer people are observed, as their `ends` show."""
    later, year_before = records[records.index > day], records[(day - YEAR < records.index) & (records.index <= day)]
    days_left = ends.index.to_numpy(float) - day
    time_later, time_before = ends @ days_left.clip(0), ends @ (days_left + YEAR).clip(0, YEAR)
    return are_many(later) and bool(later.sum() * time_before > _SLOWEST * year_before.sum() * time_later)


def last_covered(records: pd.Series, deaths: pd.Series | None = None) -> float:
    """The day on which the records stop, or NaN. Deaths prolong them only while the records could be silent by chance.

    Too early a day only shortens follow-up, whereas too late a day adds time in which nothing could be recorded. So up
    to a twentieth of the records may be passed over as stragglers.
    """
    if are_shifted(records):
        return np.nan
    latest = _FAR_FUTURE
    if not are_many(records):  # No rate shows a stray among so few, but one far into the future is plain.
        latest = np.fmax(PRESENT, pd.Series(records.index, dtype=float).quantile(0.5, "lower") + 10 * YEAR)
    records = records[records.index <= latest]
    days = records.index.to_numpy(float)
    candidates = np.union1d(days, [] if deaths is None else deaths.index[deaths.index <= latest])
    if not are_many(records):
        return candidates[-1] if len(candidates) else np.nan
    so_far, total = records.to_numpy().cumsum(), records.sum()
    middle, late = np.searchsorted(so_far, [total // 2, total - total // _MANY])
    rate = (total // 2 - total // _MANY) / max(days[late] - days[middle], YEAR)
    candidates = candidates[candidates >= days[late]]
    surplus = so_far[np.searchsorted(days, candidates, side="right") - 1] - _SLOWEST * rate * candidates
    last = candidates[surplus >= surplus.max() - _LACKING][-1]
    # A date that is given to the month or year stands for its middle.
    step = np.diff(days).min(initial=np.inf)
    return max(last, days[days <= last][-1] + step // 2 if step <= YEAR else last)
