"""Fit a model from elsewhere to a new cohort, with two numbers for each outcome."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from multimorbid.evaluation.forecasts import network_risks, transitions_to
from multimorbid.evaluation.landmarks import Landmarks
from multimorbid.evaluation.scores import Judge
from multimorbid.network import DEATH, Network

COLUMNS = ["condition", "rate_ratio", "slope", "typical_rate", "observed", "cases", "controls"]
_SLOPE_SD = 0.25
"""Before the data, the log of a slope is this far from 0, so that a few cases cannot turn a model round."""
_LONGEST_STEPS = np.array([3.0, 0.5])  # In the log of the ratio, and of the slope.
_ROUNDS, _SETTLED = 12, 0.005  # Half a percent is below the error of any outcome with under 40,000 cases.


def recalibrate(network: Network, landmarks: Landmarks, min_cases: int, seed: int) -> pd.DataFrame:
    """What `adjusted` needs so that, at the landmarks' one horizon, expected equals observed and the slope is near 1.

    Each outcome's risk depends on the rates of the others, so all are corrected in turns until they settle.
    """
    outcomes, (years,) = [*landmarks.conditions, DEATH], landmarks.times
    judge = Judge(landmarks, min_cases, network.possible[transitions_to(network, landmarks.conditions)])
    table = pd.DataFrame(columns=COLUMNS)
    for turn in range(_ROUNDS):
        risks = network_risks(adjusted(network, table), landmarks, seed)
        found = list(judge.judge(risks, ["new"], in_detail=False))
        if not found:
            break
        scores = pd.DataFrame([judged.score for judged in found])
        if not turn:
            typical = [_typical_rate(landmarks, risks[0], outcomes.index(name)) / years for name in scores["condition"]]
            table = scores.assign(rate_ratio=1.0, slope=1.0, typical_rate=typical)[COLUMNS]
        information = np.array([judged.slope_information for judged in found])
        pull = information * (scores["slope"].fillna(1) - 1) - np.log(table["slope"]) / _SLOPE_SD**2
        steps = np.array([np.log(scores["observed_to_expected"].fillna(1)), pull / (information + _SLOPE_SD**-2)])
        table[["rate_ratio", "slope"]] *= np.exp(steps.T.clip(-_LONGEST_STEPS, _LONGEST_STEPS))
        if np.abs(steps).max() < _SETTLED:
            break
    return table


def adjusted(network: Network, table: pd.DataFrame) -> Network:
    """Each outcome's rate becomes rate_ratio × typical_rate × (rate ÷ typical_rate) ^ slope."""
    places = pd.Index([*network.conditions, DEATH]).get_indexer(table["condition"])
    transitions = transitions_to(network, network.conditions)[places]
    ratio, slope, typical = (table[name].to_numpy(float) for name in ("rate_ratio", "slope", "typical_rate"))
    slopes = np.ones(len(network.possible))
    slopes[transitions] = slope
    terms: dict[str, Any] = {
        name: replace(term, coefficients=term.coefficients * slopes[term.transition, None])
        for name, term in network.terms.items()
    }
    terms["baseline"].coefficients[transitions, 0] += np.log(ratio) + (1 - slope) * np.log(typical)
    uncertainty = {transition: root * slopes[transition] for transition, root in network.uncertainty.items()}
    return replace(network, uncertainty=uncertainty, **terms)


def _typical_rate(landmarks: Landmarks, risks: np.ndarray, outcome: int) -> float:
    """The cumulative rate of the typical predicted case. A change of slope about it leaves the cases expected."""
    at_risk = landmarks.have[:, outcome] == 0 if outcome < len(landmarks.conditions) else slice(None)
    risk = risks[outcome, at_risk].astype(float).clip(1e-12, 0.99)
    return float(f"{np.exp(np.average(np.log(-np.log1p(-risk)), weights=risk)):.2g}")
