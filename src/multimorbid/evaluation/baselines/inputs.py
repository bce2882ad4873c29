"""What the baselines learn from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.evaluation.censoring import Weights
from multimorbid.evaluation.landmarks import UNKNOWN, Landmarks


class Yearly(NamedTuple):
    states: np.ndarray
    """Years from 0 × outcomes × rows, as 0 and 1. One that is not known repeats the year before."""
    weights: np.ndarray
    """Years from 0 × rows; 0 where that year was not seen."""


def demographics(landmarks: Landmarks, variables: Sequence[str]) -> pd.DataFrame:
    return landmarks.profiles[list(variables)]


def first_states(landmarks: Landmarks) -> np.ndarray:
    """Outcomes × rows at the landmark, where nobody is dead."""
    return np.vstack([landmarks.have.T == 1, np.zeros(len(landmarks), bool)]).astype(np.int8)


def yearly(landmarks: Landmarks) -> Yearly:
    """From landmarks whose times are 1, 2, 3…"""
    weights = Weights(landmarks)
    years = [(first_states(landmarks), np.ones(len(landmarks)))]
    for step, status in enumerate(landmarks.status):
        seen = (status[:-1] != UNKNOWN).any(axis=0) if landmarks.is_panel else status[-1] != UNKNOWN
        years.append((np.where(status == UNKNOWN, years[-1][0], status), weights.of_rows(step, seen)))
    return Yearly(*map(np.stack, zip(*years, strict=True)))


def between_years(risks: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Risks at `times`, on straight lines between those at years 0, 1, 2…"""
    before = np.minimum(times.astype(int), len(risks) - 2)
    share = (times - before)[:, None, None]
    return ((1 - share) * risks[before] + share * risks[before + 1]).astype(np.float32)
