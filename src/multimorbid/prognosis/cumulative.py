"""The Aalen-Johansen estimate of cumulative incidence, with death as a competing risk."""

import numpy as np

from multimorbid.confidence import Z_95
from multimorbid.prognosis.exits import SLACK, Exits
from multimorbid.records import DAYS_PER_YEAR

_DAILY_FOR = 28
"""Days. Rates change fastest just after a diagnosis, when many die or are diagnosed again."""
_MOST_STEPS = 520
"""Weekly over ten years. People who leave within a step count as at risk for all of it."""
_CELLS = 80_000
"""Steps × outcomes. It bounds each shard's sums, so with over 150 outcomes the steps are longer than a week."""


def fine_edges(marks: np.ndarray, outcomes: int) -> np.ndarray:
    """Edges close enough to stand for exact times. Each of `marks` has one just before it too, for numbers at risk."""
    steps = int(np.clip(_CELLS // outcomes, _MOST_STEPS // 8, _MOST_STEPS))
    days = np.arange(_DAILY_FOR) / DAYS_PER_YEAR
    return np.unique(np.concatenate([days, np.linspace(0, marks.max(), steps), marks, marks - 100 * SLACK]))


def cumulative_incidence(exits: Exits) -> np.ndarray:
    """The risk and its 95% limits, each intervals × outcomes. It is missing once nobody is at risk."""
    at_risk, leaving = np.where(exits.at_risk > 0, exits.at_risk, np.inf), exits.events + exits.deaths
    surviving = np.cumprod((1 - leaving / at_risk).clip(0), axis=0)
    before = np.vstack([np.ones_like(surviving[:1]), surviving[:-1]])
    risk = np.cumsum(before * exits.events / at_risk, axis=0).clip(0, 1)

    # The delta method's sums over earlier times of (risk now − risk then)ᵏ, multiplied out.
    greenwood = leaving / at_risk / np.where(at_risk - leaving > 1e-6, at_risk - leaving, np.inf)
    own, shared = (
        before**2 * exits.events * (1 - exits.events / at_risk) / at_risk**2,
        before * exits.events / at_risk**2,
    )
    variance = (
        risk**2 * np.cumsum(greenwood, axis=0)
        - 2 * risk * np.cumsum(greenwood * risk + shared, axis=0)
        + np.cumsum(greenwood * risk**2 + 2 * shared * risk + own, axis=0)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        power = np.exp(Z_95 * np.sqrt(variance.clip(0)) / (risk * -np.log(risk)))
    low = np.where(risk > 0, risk**power, 0)
    high = np.where(risk > 0, risk ** (1 / power), 1 - 0.025 ** (1 / at_risk))
    return np.where(exits.at_risk > 0, np.stack([risk, low, high]), np.nan)
