"""Inverse-probability weights, so that those still observed stand for those who were lost."""

import numpy as np
import pandas as pd

from multimorbid.evaluation.landmarks import SPAN, UNKNOWN, Landmarks

# Where fewer than this share of a band are followed far enough, the few would carry too much: the band is left out.
LEAST_FOLLOWED = 0.1
_ROUNDING = 1e-9


class _Curves:
    """The Kaplan–Meier curve of staying under observation, in each band."""

    def __init__(self, band: np.ndarray, bands: int, followed: np.ndarray, is_lost: np.ndarray) -> None:
        # Each band opens with an entry before time 0, at which everyone is still observed.
        ends = pd.DataFrame(
            {
                "band": np.concatenate([np.arange(bands), band]),
                "time": np.concatenate([np.full(bands, -1.0), followed]),
                "lost": np.concatenate([np.zeros(bands), is_lost]),
            }
        ).sort_values(["band", "time"])
        remaining = ends.groupby("band").cumcount(ascending=False) + 1
        self._steps = (ends["band"] * SPAN + ends["time"]).to_numpy()
        self._curve = (1 - ends["lost"] / remaining).groupby(ends["band"]).cumprod().to_numpy()

    def observed(self, band: np.ndarray, time: np.ndarray | float) -> np.ndarray:
        """The chance of not being lost before `time`."""
        return self._curve[np.searchsorted(self._steps, band * SPAN + time) - 1]


def _years_left_in_study(landmarks: Landmarks) -> np.ndarray:
    """Until the last date, the oldest age or the longest follow-up at which the records stop for everybody.

    A landmark with fewer years left than the horizon could be a case, and never a control. No weight makes up for that.
    """
    rows, profiles, left = landmarks.rows, landmarks.profiles, np.full(len(landmarks), np.inf)
    if not landmarks.is_panel:
        for clock in (profiles["year"], profiles["age"], profiles["age"] - profiles["entry_age"]):
            ends = clock + rows["followed"]
            if ends[np.isinf(rows["death"])].max() == ends.max():  # Otherwise only death has ended the records.
                left = np.fmin(left, (ends.max() - clock).to_numpy() + _ROUNDING)
    return left


class Weights:
    """Within each band of age and sex, among the landmarks that could be followed to each horizon."""

    def __init__(self, landmarks: Landmarks) -> None:
        self.landmarks = landmarks
        self.band, bands = landmarks.bands()
        self._bands = len(bands)
        self._death, followed = (landmarks.rows[name].to_numpy() for name in ("death", "followed"))
        in_time = _years_left_in_study(landmarks) >= landmarks.times[:, None]
        self._curves = [
            _Curves(self.band[rows], self._bands, followed[rows], np.isinf(self._death[rows])) for rows in in_time
        ]
        self._to_horizon = [self._until(step, rows) for step, rows in enumerate(in_time)]

    @property
    def drops_landmarks(self) -> bool:
        return not np.all(self._to_horizon)

    def of_outcome(self, step: int, outcome: int) -> np.ndarray:
        """Each row's weight for one outcome at `times[step]`; 0 where it is not known."""
        status, onset = self.landmarks.status[step, outcome], self.landmarks.onset
        if onset is None:
            return self.of_rows(step, status != UNKNOWN)
        weight, cases = self._to_horizon[step] * (status == 0), (status == 1) & (self._to_horizon[step] > 0)
        weight += cases  # Nobody is lost before time 0, which is the onset of those who have it.
        later = np.flatnonzero(cases & (onset[outcome] > 0))
        weight[later] = 1 / self._curves[step].observed(self.band[later], onset[outcome, later])
        return weight

    def of_rows(self, step: int, known: np.ndarray) -> np.ndarray:
        """Weights of the rows `known` at `times[step]`. The living among them share what the dead do not stand for."""
        usable, died = self._to_horizon[step] > 0, self._death <= self.landmarks.times[step]
        weight = np.where(died, self._to_horizon[step], 0.0)
        seen = known & usable & ~died
        living = np.bincount(self.band, (1 - weight) * usable, self._bands)
        count = np.bincount(self.band, seen, self._bands)
        enough = (count >= LEAST_FOLLOWED * living)[self.band]
        return np.where(seen, (living / np.maximum(count, 1))[self.band], weight) * (known & enough)

    def _until(self, step: int, in_time: np.ndarray) -> np.ndarray:
        time, curves = self.landmarks.times[step], self._curves[step]
        usable = in_time & (curves.observed(np.arange(self._bands), time)[self.band] >= LEAST_FOLLOWED)
        observed = curves.observed(self.band, np.minimum(self._death, time))
        return np.divide(1, observed, np.zeros(len(usable)), where=usable)
