"""Inverse-probability weights, so that those still observed stand for those who were lost."""

import numpy as np
import pandas as pd

from multimorbid.evaluation.landmarks import SPAN, UNKNOWN, Landmarks

# Where fewer than this share of a band are followed far enough, the few would carry too much: the band is left out.
LEAST_FOLLOWED = 0.1


class Weights:
    """From the Kaplan–Meier curve of staying under observation, within each band of age and sex."""

    def __init__(self, landmarks: Landmarks) -> None:
        self.landmarks = landmarks
        self.band, bands = landmarks.bands()
        self._bands = len(bands)
        self._death = landmarks.rows["death"].to_numpy()
        # Each band opens with an entry before time 0, at which everyone is still observed.
        ends = pd.DataFrame(
            {
                "band": np.concatenate([np.arange(len(bands)), self.band]),
                "time": np.concatenate([np.full(len(bands), -1.0), landmarks.rows["followed"]]),
                "lost": np.concatenate([np.zeros(len(bands)), np.isinf(self._death)]),
            }
        ).sort_values(["band", "time"])
        remaining = ends.groupby("band").cumcount(ascending=False) + 1
        self._steps = (ends["band"] * SPAN + ends["time"]).to_numpy()
        self._curve = (1 - ends["lost"] / remaining).groupby(ends["band"]).cumprod().to_numpy()
        self._to_horizon = [self._until(time) for time in landmarks.times]

    @property
    def drops_bands(self) -> bool:
        return not np.all(self._to_horizon)

    def of_outcome(self, step: int, outcome: int) -> np.ndarray:
        """Each row's weight for one outcome at `times[step]`; 0 where it is not known."""
        status, onset = self.landmarks.status[step, outcome], self.landmarks.onset
        if onset is None:
            return self.of_rows(step, status != UNKNOWN)
        weight, cases = self._to_horizon[step] * (status == 0), (status == 1) & (self._to_horizon[step] > 0)
        weight += cases  # Nobody is lost before time 0, which is the onset of those who have it.
        later = np.flatnonzero(cases & (onset[outcome] > 0))
        weight[later] = 1 / self._observed(self.band[later], onset[outcome, later])
        return weight

    def of_rows(self, step: int, known: np.ndarray) -> np.ndarray:
        """Weights of the rows `known` at `times[step]`. The living among them share what the dead do not stand for."""
        usable, died = self._to_horizon[step] > 0, self._death <= self.landmarks.times[step]
        weight = np.where(died, self._to_horizon[step], 0.0)
        seen = known & usable & ~died
        living = np.bincount(self.band, 1 - weight, self._bands)
        count = np.bincount(self.band, seen, self._bands)
        enough = (count >= LEAST_FOLLOWED * living)[self.band]
        return np.where(seen, (living / np.maximum(count, 1))[self.band], weight) * (known & enough)

    def _until(self, time: float) -> np.ndarray:
        usable = self._observed(np.arange(self._bands), time)[self.band] >= LEAST_FOLLOWED
        return np.divide(
            1, self._observed(self.band, np.minimum(self._death, time)), np.zeros(len(usable)), where=usable
        )

    def _observed(self, band: np.ndarray, time: np.ndarray | float) -> np.ndarray:
        """The chance of not being lost before `time`."""
        return self._curve[np.searchsorted(self._steps, band * SPAN + time) - 1]
