"""What may leave of an evaluation.

An outcome is judged only if its cases and controls may be shown, so no mean holds a hidden one. A measure that would
multiply back to an exact count of cases is moved to where the rounded count would put it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from multimorbid.compute import to_digits
from multimorbid.evaluation import Evaluation
from multimorbid.evaluation.forecasts import notes_on_levels
from multimorbid.evaluation.measures import margin, net_benefit, share_interval
from multimorbid.evaluation.recalibration import adjusted
from multimorbid.evaluation.results import KEY, SUMS
from multimorbid.network import to_json
from multimorbid.outputs import Outputs, SavedModel, Table
from multimorbid.release.counts import is_small, rounded
from multimorbid.settings.evaluation import EvaluationSettings

_FIGURES = 4  # An exact AUC is a fraction whose denominator counts people.
_PEOPLE: dict[str, Any] = {"counts": ("cases",), "support": ("controls",)}
_NOT_MEASURES = ["years", "age", "threshold", "cases", "controls", "landmarks"]


def releasable(settings: EvaluationSettings, largest_hidden: int) -> EvaluationSettings:
    return replace(settings, min_cases=max(settings.min_cases, largest_hidden + 1))


def released(found: Evaluation, largest_hidden: int) -> Outputs:
    """`found` must come from settings that are `releasable`."""
    scores, subgroups = (_scores(rows, largest_hidden) for rows in (found.scores, found.subgroups))
    new, onset = (found.scores[found.scores["scope"] == scope] for scope in ("new", "onset"))
    bins = "Predicted and observed risk of new cases{}, in bins. Observed risk is a ratio of rounded counts."
    tables = {
        "evaluation.csv": Table(
            scores.drop(columns=SUMS),
            "AUC, Brier score and calibration on held-out people. Each follows the rounded number of cases.",
            exact=found.scores,
            **_PEOPLE,
        ),
        "evaluation_summary.csv": _means(found.summary, scores, "The means of evaluation.csv over conditions."),
        "evaluation_bands.csv": _parts(
            found.bands, found.bands, new, "AUC for new cases within bands of age and sex.", largest_hidden
        ),
        "calibration.csv": _calibration(found.calibration, new, bins.format(""), largest_hidden),
        "calibration_onset.csv": _calibration(
            found.calibration_onset, onset, bins.format(" from the day of a diagnosis"), largest_hidden
        ),
        "decision_curves.csv": _decision_curves(found.decision_curves, largest_hidden),
    }
    if len(subgroups):
        shown = subgroups[~_covers(found.subgroups, found.scores, largest_hidden)]
        tables["evaluation_subgroups.csv"] = Table(
            shown.drop(columns=SUMS),
            "evaluation.csv for each subgroup. Where one has few cases, the smallest of the others is left out too.",
            exact=found.subgroups,
            **_PEOPLE,
        )
        tables["evaluation_subgroup_summary.csv"] = _means(
            found.subgroup_summary, shown, "The means over conditions for each subgroup."
        )
    if found.matches is not None:
        about = "The conditions that the saved model and this cohort do and do not share."
        tables["evaluation_conditions.csv"] = Table(found.matches, about)
    outputs = Outputs({**tables}, notes=_notes(found, largest_hidden), resolved={"at": found.at})
    outputs.results |= _recalibration(found, largest_hidden)
    return outputs


def _notes(found: Evaluation, largest: int) -> list[str]:
    levels = found.unknown_levels
    exact, common = list(notes_on_levels(levels)), levels[~is_small(levels["people"], largest)]
    return [*(note for note in found.notes if note not in exact), *notes_on_levels(common)]


def _short(rows: pd.DataFrame) -> pd.DataFrame:
    measures = rows.select_dtypes(float).columns.difference(_NOT_MEASURES)
    return rows.assign(**{name: to_digits(rows[name], _FIGURES) for name in measures})


def _like_a_count(weights: Any, largest: int) -> np.ndarray:
    """Without censoring, a sum of weights is a count."""
    weights = np.asarray(weights, float)
    return rounded(np.where(weights > 0, np.maximum(np.rint(weights), largest + 1), 0), largest) if largest else weights


def _interval(rows: pd.DataFrame, names: list[str], share: Any, largest: int) -> dict[str, Any]:
    """A share moved to `share`, with an interval as wide as the rounded counts would make it."""
    if not (largest and len(rows)):
        return dict(zip(names, [share, rows[names[1]], rows[names[2]]], strict=True))

    def usual_margin(cases: np.ndarray, controls: np.ndarray) -> np.ndarray:
        return margin(1 / cases + 1 / controls, np.minimum(cases, controls).astype(int))

    counts = rows[["cases", "controls"]].to_numpy(float).T
    low, high = logit(rows[names[1:]].to_numpy(float).T.clip(1e-12, 1 - 1e-12))
    half_width = (high - low) / 2 * usual_margin(*rounded(counts, largest)) / usual_margin(*counts)
    share = np.asarray(share, float).clip(0, 1)
    return dict(zip(names, [share, *share_interval(share, half_width * share * (1 - share))], strict=True))


def _scores(rows: pd.DataFrame, largest: int) -> pd.DataFrame:
    """The Brier score of a rare outcome is close to its share of cases, so it gains or loses the typical cases."""
    observed = _like_a_count(rows["observed"], largest)
    factor = observed / rows["observed"]
    change = (observed - rows["observed"]) * (1 - 2 * rows["risk_of_cases"])
    # Those who already have a condition add no error, so `all` moves with `new`, which is the row before it.
    change = change.mask(rows["scope"] == "all", change.shift())
    moved = (rows["brier"] * rows["weight"] + change) / _like_a_count(rows["weight"], largest)
    brier = _interval(rows, ["brier", "brier_low", "brier_high"], moved, largest)
    auc = _interval(rows, ["auc", "low", "high"], rows["auc"], largest)
    ratio = rows["observed_to_expected"] * factor
    return _short(rows.assign(**brier, **auc, observed_to_expected=ratio)).assign(observed=observed)


def _means(exact: pd.DataFrame, scores: pd.DataFrame, about: str) -> Table:
    """The means that would give a number of cases back are taken again, from the `scores` that are released."""
    if exact.empty:
        return Table(exact, about)
    key = [name for name in ("by", "level", "model", "years", "scope") if name in exact]
    totals = scores.groupby(key)[["brier", "observed", "expected"]]
    sums = totals.sum().assign(count=totals.size()).reindex(pd.MultiIndex.from_frame(exact[key])).set_axis(exact.index)
    rows = exact.assign(brier=sums["brier"] / sums["count"], observed_to_expected=sums["observed"] / sums["expected"])
    return Table(_short(rows), about, exact=exact)


def _covers(parts: pd.DataFrame, wholes: pd.DataFrame, largest: int) -> np.ndarray:
    """Secondary suppression: where the parts leave a few of the whole's cases or controls over, the smallest part."""
    covers = np.zeros(len(parts), bool)
    key = [name for name in (*KEY, "scope") if name in parts]
    for count in ("cases", "controls") if len(parts) else ():
        groups = parts.reset_index(drop=True).groupby([*key, *["by"] * ("by" in parts)])[count]
        left_over = groups.agg(["sum", "idxmin"]).reset_index().merge(wholes[[*key, count]], on=key)
        covers[left_over["idxmin"][is_small(left_over[count] - left_over["sum"], largest)]] = True
    return covers


def _parts(
    exact: pd.DataFrame, rows: pd.DataFrame, wholes: pd.DataFrame, about: str, largest: int, **more: Any
) -> Table:
    """Rows that divide the people of a score."""
    return Table(_short(rows[~_covers(exact, wholes, largest)]), about, exact=exact, **_PEOPLE | more)


def _calibration(exact: pd.DataFrame, wholes: pd.DataFrame, about: str, largest: int) -> Table:
    observed = _like_a_count(exact["observed"] * exact["weight"], largest) / _like_a_count(exact["weight"], largest)
    rows = exact.assign(**_interval(exact, ["observed", "low", "high"], observed, largest)).drop(columns="weight")
    return _parts(exact, rows, wholes, about, largest, counts=("cases", "landmarks"))


def _decision_curves(exact: pd.DataFrame, largest: int) -> Table:
    """Net benefit is made from rounded counts, and a threshold that parts only a few from the last is left out."""
    curve, weights = [*KEY, "scope"], ["true_positives", "false_positives"]
    rows = exact.assign(**{name: _like_a_count(exact[name], largest) for name in weights})
    cases, controls = (rows.groupby(curve)[name].transform("first") for name in weights)
    rows = rows.assign(
        net_benefit=net_benefit(rows["true_positives"], rows["false_positives"], cases + controls, rows["threshold"]),
        treat_all=net_benefit(cases, controls, cases + controls, rows["threshold"]),
    )
    return Table(
        _short(rows.drop(columns=weights)),
        "Net benefit of acting on the people whose risk reaches each threshold, from rounded counts.",
        counts=("cases",),
        support=("cases", "controls"),
        running=dict.fromkeys(("cases", "controls"), tuple(curve)),
        exact=exact,
    )


def _recalibration(found: Evaluation, largest: int) -> dict[str, Table | SavedModel]:
    if found.recalibration is None or found.recalibrated is None:
        return {}
    exact = found.recalibration
    factor = _like_a_count(exact["observed"], largest) / exact["observed"]
    network = adjusted(found.recalibrated.network_, exact.assign(rate_ratio=factor, slope=1.0))
    rows = _short(exact.assign(rate_ratio=exact["rate_ratio"] * factor).drop(columns="observed"))
    about = "What recalibration changed in each outcome's rate, to meet its rounded number of cases."
    return {
        "recalibration.csv": Table(rows, about, exact=exact, **_PEOPLE),
        "recalibrated.json": SavedModel(to_json(network), "The saved model with the changes of recalibration.csv."),
    }
