"""The tables of an evaluation."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from multimorbid.confidence import Z_95
from multimorbid.evaluation.scores import SCOPES, Judged, Row
from multimorbid.progression import FunctionalCTBN

KEY = ["model", "condition", "years"]
SUMS = ["observed", "expected", "weight", "risk_of_cases"]
"""Under the weights: the cases, their expected number, all the landmarks, and the cases' mean predicted risk."""
_SLOPE = ["slope", "slope_low", "slope_high"]
_SCORES = [
    *[*KEY, "scope", "auc", "low", "high", "brier", "brier_low", "brier_high", "auc_within", *_SLOPE],
    *["observed_to_expected", "cases", "controls", *SUMS],
]
_SUMMARY = [
    *["model", "years", "scope", "conditions", "auc", "low", "high", "auc_within", "brier", *_SLOPE],
    *["observed_to_expected", "gap", "gap_low", "gap_high"],
]
_CALIBRATION = [*KEY, "bin", "predicted", "observed", "low", "high", "cases", "controls", "landmarks", "weight"]
_DETAILS = {
    "bands": [*KEY, "sex", "age", "auc", "low", "high", "cases", "controls"],
    "calibration": _CALIBRATION,
    "calibration_onset": _CALIBRATION,
    "decision_curves": [
        *[*KEY, "scope", "threshold", "net_benefit", "treat_all"],
        *["true_positives", "false_positives", "cases", "controls"],
    ],
}


@dataclass(repr=False, eq=False)
class Evaluation:
    """How well each model predicts what it has not seen. All is exact, and `cases` and `controls` count people."""

    scores: pd.DataFrame
    """For each model, condition, horizon and scope: AUC, Brier score and calibration."""
    summary: pd.DataFrame
    """Their means over conditions, and each model's `gap` in mean AUC from the first."""
    bands: pd.DataFrame
    """AUC for new cases within each band of age and sex."""
    calibration: pd.DataFrame
    calibration_onset: pd.DataFrame
    """These two give predicted and observed risk in bins, for the scopes `new` and `onset`."""
    decision_curves: pd.DataFrame
    """The net benefit of acting on those whose risk reaches each threshold."""
    subgroups: pd.DataFrame
    subgroup_summary: pd.DataFrame
    """These two are `scores` and `summary` for each level of the columns in `by`."""
    unknown_levels: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["variable", "level", "people"]))
    matches: pd.DataFrame | None = None
    """For a model fitted elsewhere, which conditions it and the cohort share."""
    recalibration: pd.DataFrame | None = None
    recalibrated: FunctionalCTBN | None = None
    """With `recalibrate`, these two are what was changed in that model, and the model that came of it."""
    at: str = ""
    """The main landmarks: "ages", "entry" or "onset"."""
    notes: list[str] = field(default_factory=list)

    def table(self, scope: Literal["new", "onset", "all"] = "new") -> pd.DataFrame:
        """AUC with a row for each horizon and a column for each condition and model, as in the paper's Table 2."""
        scores = self.scores[self.scores["scope"] == scope]
        return scores.pivot_table("auc", "years", ["condition", "model"]).sort_index(axis=1)

    def __repr__(self) -> str:
        text = self.summary.to_string(index=False, float_format="{:.4g}".format)
        return text if len(self.summary) else " ".join(self.notes)

    def _repr_html_(self) -> str:
        return self.summary.to_html(index=False, float_format="{:.4g}".format)


@dataclass
class _Mean:
    """A running mean over conditions, with each person's influence on it."""

    scores: list[Row] = field(default_factory=list)
    auc_influence: Any = 0.0
    slope: float = 0.0
    slope_influence: Any = 0.0
    information: float = 0.0

    def add(self, judged: Judged) -> None:
        self.scores.append(judged.score)
        self.auc_influence = self.auc_influence + judged.auc_influence
        if judged.slope_information:
            self.slope += judged.slope_information * judged.score["slope"]
            self.slope_influence = self.slope_influence + judged.slope_information * judged.slope_influence
            self.information += judged.slope_information

    def row(self, first: "_Mean") -> Row:
        count, scores = len(self.scores), pd.DataFrame(self.scores)
        means = scores[["auc", "auc_within", "brier"]].mean()
        row = {"conditions": count, **means} | _interval("", means["auc"], self.auc_influence / count)
        row["observed_to_expected"] = scores["observed"].sum() / (scores["expected"].sum() or np.nan)
        if self.information:
            slope = self.slope / self.information
            row |= {"slope": slope} | _interval("slope_", slope, self.slope_influence / self.information)
        if first is not self:
            gap = means["auc"] - np.mean([score["auc"] for score in first.scores])
            row |= {"gap": gap} | _interval("gap_", gap, (self.auc_influence - first.auc_influence) / count)
        return row


class Scorebook:
    """Gathers judgements as they are made, so that no model's risks or influences need be kept."""

    def __init__(self) -> None:
        self._scores: list[Row] = []
        self._details: dict[str, list[tuple[Row, dict[str, np.ndarray]]]] = defaultdict(list)
        self._means: dict[tuple[str, str], dict[tuple[int, float], dict[str, _Mean]]] = defaultdict(dict)

    def add(self, model: str, judgement: Iterable[Judged], by: str = "", level: str = "") -> None:
        for judged in judgement:
            score: Row = {"by": by, "level": level, "model": model} | judged.score
            self._scores.append(score)
            for name, columns in judged.details.items():
                self._details[name].append((score, columns))
            models = self._means[by, level].setdefault((SCOPES.index(score["scope"]), score["years"]), {})
            models.setdefault(model, _Mean()).add(judged)

    def evaluation(self) -> Evaluation:
        summary = [
            {"by": by, "level": level, "model": model, "years": years, "scope": SCOPES[scope]}
            | mean.row(next(iter(models.values())))
            for (by, level), means in self._means.items()
            for (scope, years), models in sorted(means.items(), key=lambda item: item[0])
            for model, mean in models.items()
        ]
        tables = {name: _stacked(self._details[name], columns) for name, columns in _DETAILS.items()}
        for whole, parts, rows, columns in (
            ("scores", "subgroups", self._scores, _SCORES),
            ("summary", "subgroup_summary", summary, _SUMMARY),
        ):
            tables[whole] = pd.DataFrame([row for row in rows if not row["by"]], columns=columns)
            tables[parts] = pd.DataFrame([row for row in rows if row["by"]], columns=["by", "level", *columns])
        return Evaluation(**tables)


def _stacked(parts: list[tuple[Row, dict[str, np.ndarray]]], names: list[str]) -> pd.DataFrame:
    """Each part's columns, beside the keys of its score."""
    if not parts:
        return pd.DataFrame(columns=names)
    details = {name: np.concatenate([columns[name] for _, columns in parts]) for name in parts[0][1]}
    keys = pd.DataFrame([score for score, _ in parts], columns=[name for name in names if name not in details])
    keys = keys.iloc[np.repeat(keys.index, [len(columns["cases"]) for _, columns in parts])]
    return keys.reset_index(drop=True).assign(**details)[names]


def _interval(prefix: str, centre: float, influence: np.ndarray) -> Row:
    half_width = Z_95 * np.linalg.norm(influence)
    return {f"{prefix}low": centre - half_width, f"{prefix}high": centre + half_width}
