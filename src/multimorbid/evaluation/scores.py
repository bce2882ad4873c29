"""One model's predictions, judged for each outcome and horizon."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from multimorbid.compute import map_tasks
from multimorbid.evaluation.censoring import Weights
from multimorbid.evaluation.landmarks import UNKNOWN, Landmarks
from multimorbid.evaluation.measures import (
    Sample,
    Spread,
    auc_by_group,
    calibration_bins,
    calibration_slope,
    flagged,
    margin,
    net_benefit,
    rising,
    share_interval,
    spread,
    summed_by_person,
    totals_of,
)
from multimorbid.network import DEATH

Row = dict[str, Any]
SCOPES = ("new", "onset", "all")
"""New cases; new cases from the day of a diagnosis, beside other landmarks; and those who have it already too."""
THRESHOLDS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5])
_WORTH_THREADS = 10_000
"""With fewer landmarks, most of the time is Python's, which threads cannot share."""


@dataclass
class Judged:
    """One outcome, horizon and scope. The influences are by person, and the details are columns of other tables."""

    score: Row
    auc_influence: np.ndarray
    slope_influence: np.ndarray | float = 0.0
    slope_information: float = 0.0
    details: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)


class Judge:
    def __init__(self, landmarks: Landmarks, min_cases: int, has_rate: np.ndarray | bool = True) -> None:
        """An outcome is judged if it `has_rate` in the models, and `min_cases` people are cases and as many are not."""
        self.landmarks, self._outcomes, self._fewest = landmarks, (*landmarks.conditions, DEATH), min_cases
        self._weights, self._bands = Weights(landmarks), landmarks.bands()[1]
        self._band_columns = {name: self._bands[name].to_numpy() for name in ("sex", "age")}
        self._person = landmarks.rows["person"].to_numpy()
        self._band = self._weights.band.astype(np.uint16)
        self._have = np.zeros((len(self._outcomes), len(landmarks)), np.int8)
        self._have[:-1] = landmarks.have.T
        self._has_rate = has_rate

    @property
    def notes(self) -> list[str]:
        sampled = "Predictions are judged on a random sample of those held out, to bound time and memory."
        dropped = "At each horizon, landmarks from which hardly anyone could be followed that far are left out."
        return [sampled] * self.landmarks.is_sample + [dropped] * self._weights.drops_landmarks

    def worth_predicting(self) -> np.ndarray:
        """Times × outcomes: whether there could be new cases enough to judge by."""
        cases = (self.landmarks.status == 1) & (self._have == 0)
        return (cases.sum(axis=2) >= self._fewest) & self._has_rate

    def judge(self, risks: np.ndarray, scopes: Sequence[str], in_detail: bool = True) -> Iterator[Judged]:
        """`risks` is times × outcomes × rows."""

        def judge_one(target: np.ndarray) -> list[Judged]:
            step, outcome = target
            risk, case = np.ascontiguousarray(risks[step, outcome], np.float32), self.landmarks.status[step, outcome]
            sample = Sample(risk, case == 1, self._weights.of_outcome(step, outcome), self._person, rising(risk))
            key, have = {"condition": self._outcomes[outcome], "years": self.landmarks.times[step]}, self._have[outcome]
            found = []
            for scope in scopes:
                some = sample._replace(weight=sample.weight * (have != UNKNOWN if scope == "all" else have == 0))
                # Without new cases, `all` would measure only that those who have a condition still do.
                if not (judged := self._score(key | {"scope": scope}, some, in_detail)):
                    break
                found.append(judged)
            return found

        targets = list(np.argwhere(self.worth_predicting()))
        for found in map_tasks(judge_one, targets, label="Scoring", tiny=len(self._person) <= _WORTH_THREADS):
            yield from found

    def _score(self, key: Row, sample: Sample, in_detail: bool) -> Judged | None:
        totals = totals_of(sample)
        fewer = min(totals.cases, totals.controls)
        if fewer < self._fewest:
            return None

        def half_width_of(by_person: np.ndarray) -> np.ndarray:
            return margin(by_person @ by_person, fewer)

        aucs, shares, (band_influence, influence) = auc_by_group(sample, self._band, len(self._bands))
        auc_influence = summed_by_person(sample, influence)
        score = key | _with_interval("auc", "", aucs[-1], half_width_of(auc_influence))
        score |= _with_interval("brier", "brier_", totals.brier, half_width_of(totals.brier_influence))
        mixed = np.flatnonzero(~np.isnan(aucs[:-1]))
        score["auc_within"] = aucs[mixed] @ shares[mixed] / shares[mixed].sum() if len(mixed) else np.nan
        observed, expected = shares[-1], totals.expected
        score |= {"observed": observed, "expected": expected, "weight": totals.weight}
        score["risk_of_cases"] = totals.expected_of_cases / observed
        score["observed_to_expected"] = observed / expected if expected else np.nan
        judged = Judged(score | {"cases": totals.cases, "controls": totals.controls}, auc_influence)
        if key["scope"] == "all":
            return judged
        slope, influence, judged.slope_information = calibration_slope(sample)
        judged.slope_influence = summed_by_person(sample, influence)
        half_width = half_width_of(judged.slope_influence)
        judged.score |= {"slope": slope, "slope_low": slope - half_width, "slope_high": slope + half_width}
        if in_detail:
            judged.details["decision_curves"] = _decision_curve(sample)
            judged.details["calibration" if key["scope"] == "new" else "calibration_onset"] = self._by_bin(sample)
        if in_detail and key["scope"] == "new":
            found = spread(sample, band_influence, self._band, len(self._bands))
            judged.details["bands"] = self._with_enough(self._band_columns | {"auc": aucs[:-1]}, aucs[:-1], found)
        return judged

    def _by_bin(self, sample: Sample) -> dict[str, np.ndarray]:
        bins, (total, expected, happened, rows) = calibration_bins(sample)
        observed, count = happened / total, len(total)
        found = spread(sample, sample.weight * (sample.case - observed.take(bins)), bins, count)
        columns = {"bin": np.arange(1, count + 1), "predicted": expected / total, "observed": observed}
        columns |= {"landmarks": rows.astype(int), "weight": total}
        return self._with_enough(columns, observed, found._replace(variance=found.variance / total**2))

    def _with_enough(self, columns: dict[str, np.ndarray], shares: np.ndarray, found: Spread) -> dict[str, np.ndarray]:
        """The groups with people enough, each with the interval of its share."""
        low, high = share_interval(shares, margin(found.variance, found.fewer))
        columns = columns | {"low": low, "high": high, "cases": found.cases, "controls": found.controls}
        kept = found.fewer >= self._fewest
        return {name: values[kept] for name, values in columns.items()}


def _decision_curve(sample: Sample) -> dict[str, np.ndarray]:
    """Its first row, at a threshold of 0, holds everybody. It ends where nobody is above the threshold."""
    (false, true), (controls, cases) = flagged(sample, THRESHOLDS)
    threshold, everyone = np.append(0.0, THRESHOLDS), false[0] + true[0]
    columns = {
        "threshold": threshold,
        "net_benefit": net_benefit(true, false, everyone, threshold),
        "treat_all": net_benefit(true[0], false[0], everyone, threshold),
        "true_positives": true,
        "false_positives": false,
        "cases": cases,
        "controls": controls,
    }
    return {name: values[cases + controls > 0] for name, values in columns.items()}


def _with_interval(name: str, prefix: str, share: float, half_width: np.ndarray) -> Row:
    low, high = share_interval(share, half_width)
    return {name: float(share), f"{prefix}low": float(low), f"{prefix}high": float(high)}
