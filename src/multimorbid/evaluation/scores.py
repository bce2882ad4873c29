"""One model's predictions, judged for each outcome and horizon."""

from collections.abc import Iterator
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
    brier,
    calibration_bins,
    calibration_slope,
    margin,
    rising,
    share_interval,
    spread,
)
from multimorbid.network import DEATH
from multimorbid.outputs import rounded

Row = dict[str, Any]
SCOPES = ("new", "all")
FEWEST_CASES = 10
_WORTH_THREADS = 10_000


@dataclass
class Judged:
    """One outcome, horizon and scope. The influences are by person."""

    score: Row
    auc_influence: np.ndarray
    slope_influence: np.ndarray | float = 0.0
    slope_information: float = 0.0
    bands: list[Row] = field(default_factory=list)
    calibration: list[Row] = field(default_factory=list)


class Judge:
    def __init__(self, landmarks: Landmarks, small_count: int) -> None:
        self._landmarks, self._outcomes, self._small_count = landmarks, (*landmarks.conditions, DEATH), small_count
        self._fewest = max(FEWEST_CASES, small_count + 1)
        self._weights, self._bands = Weights(landmarks), landmarks.bands()[1]
        self._band_columns = {name: self._bands[name].to_numpy() for name in ("sex", "age")}
        self._person = landmarks.rows["person"].to_numpy()
        self._band, self._one_group = self._weights.band.astype(np.uint16), np.zeros(len(landmarks), np.uint16)
        self._have = np.zeros((len(self._outcomes), len(landmarks)), np.int8)
        self._have[:-1] = landmarks.have.T

    @property
    def notes(self) -> list[str]:
        sampled = "Predictions are judged on a random sample of those held out, to bound time and memory."
        dropped = "At each horizon, bands of age and sex in which hardly anyone was followed that far are left out."
        return [sampled] * self._landmarks.is_sample + [dropped] * self._weights.drops_bands

    def worth_predicting(self) -> np.ndarray:
        """Times × outcomes: whether there could be cases enough to judge by."""
        return (self._landmarks.status == 1).sum(axis=2) >= self._fewest

    def judge(self, risks: np.ndarray) -> Iterator[Judged]:
        """`risks` is times × outcomes × rows. Whatever rests on too few people is left out."""

        def judge_one(target: np.ndarray) -> list[Judged]:
            step, outcome = target
            risk, case = np.ascontiguousarray(risks[step, outcome], np.float32), self._landmarks.status[step, outcome]
            sample = Sample(risk, case == 1, self._weights.of_outcome(step, outcome), self._person, rising(risk))
            key, have = (
                {"condition": self._outcomes[outcome], "years": self._landmarks.times[step]},
                self._have[outcome],
            )
            found = (
                self._score(key | {"scope": scope}, sample._replace(weight=sample.weight * rows))
                for scope, rows in zip(SCOPES, (have == 0, have != UNKNOWN), strict=True)
            )
            return [judged for judged in found if judged]

        targets = list(np.argwhere(self.worth_predicting()))
        for found in map_tasks(judge_one, targets, label="Scoring", tiny=len(self._person) <= _WORTH_THREADS):
            yield from found

    def _score(self, key: Row, sample: Sample) -> Judged | None:
        aucs, shares, (band_influence, influence) = auc_by_group(sample, self._band, len(self._bands))
        _, (controls,), (cases,) = spread(sample, influence, self._one_group, 1)
        fewer = min(cases, controls)
        if fewer < self._fewest:
            return None

        def by_person(influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            summed = np.bincount(sample.person, influence)
            return summed, margin(summed @ summed, fewer)

        auc_influence, half_width = by_person(influence)
        score = key | _with_interval("auc", "", aucs[-1], half_width)
        loss, loss_influence = brier(sample)
        score |= _with_interval("brier", "brier_", loss, by_person(loss_influence)[1])
        mixed = np.flatnonzero(~np.isnan(aucs[:-1]))
        score["auc_within"] = aucs[mixed] @ shares[mixed] / shares[mixed].sum() if len(mixed) else np.nan
        score["observed_to_expected"] = self._rounded(shares[-1]) / max(sample.weight @ sample.risk, 1e-12)
        judged = Judged(score | {"cases": cases, "controls": controls}, auc_influence)
        if key["scope"] == "new":
            slope, influence, judged.slope_information = calibration_slope(sample)
            judged.slope_influence, half_width = by_person(influence)
            judged.score |= {"slope": slope, "slope_low": slope - half_width, "slope_high": slope + half_width}
            judged.bands = self._by_band(key, sample, aucs[:-1], band_influence)
            judged.calibration = self._by_bin(key, sample)
        return judged

    def _by_band(self, key: Row, sample: Sample, aucs: np.ndarray, influence: np.ndarray) -> list[Row]:
        found = spread(sample, influence, self._band, len(aucs))
        return self._rows(key, self._band_columns | {"auc": aucs}, aucs, found)

    def _by_bin(self, key: Row, sample: Sample) -> list[Row]:
        bins = calibration_bins(sample)
        places = bins.astype(np.intp)
        count = int(bins.max()) + 1
        total, expected, happened, rows = (
            np.bincount(places, values)
            for values in (sample.weight, sample.weight * sample.risk, sample.weight * sample.case, sample.weight > 0)
        )
        influence = sample.weight * (sample.case - (happened / total)[places])
        found = spread(sample, influence, bins, count)
        observed = np.minimum(self._rounded(happened) / self._rounded(total), 1)
        columns = {"bin": np.arange(1, count + 1), "predicted": expected / total, "observed": observed}
        columns["landmarks"] = rows.astype(int)
        return self._rows(key, columns, observed, found._replace(variance=found.variance / total**2))

    def _rows(self, key: Row, columns: dict[str, np.ndarray], shares: np.ndarray, found: Spread) -> list[Row]:
        """A row for each group with people enough, with the interval of its share."""
        low, high = share_interval(shares, margin(found.variance, found.fewer))
        columns = columns | {"low": low, "high": high, "cases": found.cases, "controls": found.controls}
        kept = np.flatnonzero(found.fewer >= self._fewest)
        return [key | {name: values[row] for name, values in columns.items()} for row in kept]

    def _rounded(self, weight: Any) -> Any:
        """Without censoring a weight is a count, which a share made from it would give away."""
        return rounded(np.rint(weight), self._small_count) if self._small_count else weight


def _with_interval(name: str, prefix: str, share: float, half_width: np.ndarray) -> Row:
    low, high = share_interval(share, half_width)
    return {name: float(share), f"{prefix}low": float(low), f"{prefix}high": float(high)}
