"""Several models' predictions, judged at the same landmarks."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort
from multimorbid.description.groups import Grouping
from multimorbid.evaluation.forecasts import network_risks, notes_on_levels, transitions_to, unknown_levels
from multimorbid.evaluation.landmarks import Landmarks, find_landmarks
from multimorbid.evaluation.moments import At
from multimorbid.evaluation.results import Evaluation, Scorebook
from multimorbid.evaluation.schedule import Schedule
from multimorbid.evaluation.scores import Judge
from multimorbid.evaluation.subgroups import subgroups_of
from multimorbid.network import Network
from multimorbid.outputs import first_few
from multimorbid.settings.evaluation import EvaluationSettings

Forecast = Callable[[Landmarks, np.ndarray], np.ndarray]
"""Gives times × outcomes × rows at some landmarks. Only the times × outcomes that are marked will be read."""
_ALLOWANCE_BESIDE = 0.5
"""Landmarks at a diagnosis have more cases each, so fewer of them judge as well."""


def judge_models(
    models: Mapping[str, Network | Forecast],
    leading: Network,
    test: Cohort,
    schedule: Schedule,
    groupings: list[Grouping],
    settings: EvaluationSettings,
) -> Evaluation:
    """The outcomes are those of the cohort that the `leading` network has a rate for."""
    conditions = shared_conditions(leading, test)
    has_rate = leading.possible[transitions_to(leading, conditions)]
    book, notes = Scorebook(), []
    levels: list[tuple[str, str, int]] = []
    passes: list[tuple[At, Sequence[str], float]] = [(schedule.at, ("new", "all"), 1.0)]
    if schedule.onsets_too:
        passes.append(("onset", ("onset",), _ALLOWANCE_BESIDE))
    for at, scopes, allowance in passes if len(schedule.years) else ():
        landmarks = find_landmarks(test, at, conditions, schedule.years, allowance)
        if not len(landmarks):
            continue
        judge = partial(Judge, min_cases=settings.min_cases, has_rate=has_rate)
        whole = judge(landmarks)
        if not (wanted := whole.worth_predicting()).any():
            continue
        parts = [(group, judge(landmarks[group.rows])) for group in subgroups_of(landmarks, groupings)]
        for name, model in models.items():
            risks = (
                network_risks(model, landmarks, settings.seed)
                if isinstance(model, Network)
                else model(landmarks, wanted)
            )
            book.add(name, whole.judge(risks, scopes))
            for group, part in parts:
                judgement = part.judge(risks.compress(group.rows, axis=2), scopes[:1], in_detail=False)
                book.add(name, judgement, group.by, group.level)
            del risks
        notes += whole.notes
        levels = levels or unknown_levels(leading, landmarks)
    evaluation = book.evaluation()
    evaluation.unknown_levels = pd.DataFrame(levels, columns=evaluation.unknown_levels.columns)
    if len(evaluation.scores):
        evaluation.notes = [*dict.fromkeys(notes), *notes_on_levels(evaluation.unknown_levels)]
        if unrated := [name for name, rated in zip(conditions, has_rate[:-1], strict=True) if not rated]:
            evaluation.notes.append(f"The model has no rate for these, so they are not judged: {first_few(unrated)}.")
    return evaluation


def shared_conditions(network: Network, cohort: Cohort) -> tuple[str, ...]:
    recorded = set(cohort.conditions["condition"])
    return tuple(name for name in network.conditions if name in recorded)
