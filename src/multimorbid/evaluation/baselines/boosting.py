"""Gradient boosting on the network's inputs, times since diagnosis included: a fit for each outcome and horizon."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from multimorbid.compute import map_tasks
from multimorbid.evaluation.baselines.inputs import demographics, first_states
from multimorbid.evaluation.censoring import Weights
from multimorbid.evaluation.landmarks import Landmarks
from multimorbid.settings.progression import WINDOWS

_FOLDS = 6  # One of these parts of the people says when to stop.
_LEAF = 40  # Twice scikit-learn's default, since most outcomes are rare.
_MOST_ROWS = 50_000  # Keeps a fit to a few seconds, as there is one for every outcome and horizon.
_CONTROLS, _CONTROLS_A_CASE = 12_000, 20  # With 20 controls a case, precision is 95% of that with all.


def boosted_risks(
    train: Landmarks, test: Landmarks, variables: Sequence[str], wanted: np.ndarray, seed: int
) -> np.ndarray:
    """Times × outcomes × rows of `test`. Only the `wanted` of times × outcomes are fitted."""
    common = (train.have == 1).sum(axis=0) >= _LEAF  # No tree could split on the others.
    inputs, new_inputs = (_inputs(landmarks, variables, common) for landmarks in (train, test))
    weights, had, has = Weights(train), first_states(train), first_states(test)
    checking = train.rows["person"].to_numpy() % _FOLDS == 0
    draw, other_draw = np.random.default_rng(seed).random((2, len(train)))

    def fit(target: np.ndarray) -> np.ndarray:
        step, outcome = target
        weight, case = weights.of_outcome(step, outcome), train.status[step, outcome] == 1
        usable = (weight > 0) & (train.is_panel | (had[outcome] == 0))
        # Past so many controls a case, more add little but time. Those kept are weighted to stand for the rest.
        share = min(1.0, max(_CONTROLS, _CONTROLS_A_CASE * (usable & case).sum()) / max((usable & ~case).sum(), 1))
        weight, usable = np.where(case, weight, weight / share), usable & (case | (draw < share))
        usable &= other_draw * usable.sum() < _MOST_ROWS
        fitting, checked = usable & ~checking, usable & checking
        if len(np.unique(case[fitting])) < 2 or not checked.any():
            risk = np.full(len(test), weight[usable & case].sum() / max(weight[usable].sum(), 1))
        else:
            # Shallow and damped: with scikit-learn's defaults a rare outcome's first trees overshoot wildly.
            model = HistGradientBoostingClassifier(
                max_iter=500,
                max_depth=3,
                min_samples_leaf=_LEAF,
                l2_regularization=10.0,
                early_stopping=True,
                random_state=seed,
            )
            with threadpool_limits(1, "openmp"):
                validation = {"X_val": inputs[checked], "y_val": case[checked], "sample_weight_val": weight[checked]}
                model.fit(inputs[fitting], case[fitting], weight[fitting], **validation)
                risk = model.predict_proba(new_inputs)[:, 1]
        return risk if test.is_panel else np.maximum(risk, has[outcome])

    risks, targets = np.zeros(test.status.shape, np.float32), list(np.argwhere(wanted))
    for (step, outcome), risk in zip(targets, map_tasks(fit, targets, label="Boosting"), strict=True):
        risks[step, outcome] = risk
    return risks


def _inputs(landmarks: Landmarks, variables: Sequence[str], common: np.ndarray) -> np.ndarray:
    people = demographics(landmarks, variables)
    columns = pd.get_dummies(people).to_numpy(float) if len(variables) else np.zeros((len(landmarks), 0))
    # 0 if absent, 1 if long-standing and 2 if new today, so that one split can ask whether or how lately.
    # Few distinct values spare scikit-learn the weighted quantiles of each column.
    recency = np.nan_to_num(1 + 1 / (1 + landmarks.years_since)).round(2)
    counts = [(landmarks.years_since <= years).sum(axis=1) for years in (0, *WINDOWS, np.inf)]
    return np.column_stack([columns, recency[:, common], recency.max(axis=1, initial=0), *counts])
