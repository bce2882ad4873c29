"""Fit models on some people and judge them on the others."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from multimorbid import limits
from multimorbid.clusters import TemporalNMF
from multimorbid.cohort import Cohort
from multimorbid.compute import one_blas_thread
from multimorbid.errors import InputError
from multimorbid.evaluation.external import judge_saved
from multimorbid.evaluation.holding_out import split
from multimorbid.evaluation.judging import Forecast, judge_models
from multimorbid.evaluation.landmarks import Landmarks, find_landmarks
from multimorbid.evaluation.results import Evaluation, Scorebook
from multimorbid.evaluation.schedule import Schedule, parse_at, schedule_for
from multimorbid.evaluation.subgroups import groupings_for
from multimorbid.network import Network
from multimorbid.progression import ClassicCTBN, FunctionalCTBN
from multimorbid.progression.problem import TooLittleData
from multimorbid.settings.evaluation import EvaluationSettings
from multimorbid.settings.progression import ProgressionSettings

_MOST_CONDITIONS = {"mtbn": 20, "lrmcl": 12}
"""Beyond these the search for parents, and the joint states, take too long."""
_TRAINING_ALLOWANCE = 3.0
"""By default three people are fitted to for each who is judged, so a baseline may have as many more landmarks."""
_NO_EDGES: dict[str, Any] = {"max_parents": 0, "require": (), "windows": "none", "lag": 0.0}
_AGE_AND_SEX = {
    name: getattr(ProgressionSettings, name) for name in ("covariates", "components", "kernel_pca", "missing")
}


def evaluate(
    cohort: Cohort,
    model: FunctionalCTBN | None = None,
    *,
    clusters: TemporalNMF | None = None,
    preset: str | None = None,
    **settings: Any,
) -> Evaluation:
    """AUC, Brier score, calibration and net benefit of predictions from landmarks, on what no fit has seen.

    `model` gives the settings with which to fit afresh on the training people. For a network among clusters, `clusters`
    gives those with which to find them, likewise afresh. To judge a model that was fitted on another cohort, give it or
    its path as `saved_model`. The other settings are those of `multimorbid evaluate`.
    """
    saved = settings.get("saved_model")
    # A fitted model is no setting, so its name stands in for it.
    chosen = EvaluationSettings.from_preset(preset, **settings | {"saved_model": saved and str(saved)})
    if saved is not None and not set(chosen.models) <= set(EvaluationSettings.models):
        raise InputError("--saved-model judges that model alone. Leave out --models.")
    if model is not None and not isinstance(model, FunctionalCTBN):
        raise InputError("`model` must be a FunctionalCTBN. Name the others in `models`.")
    cohort.require_follow_up()
    parse_at(chosen.at, cohort)
    with one_blas_thread():
        if saved is not None:
            evaluation, schedule = judge_saved(saved, cohort, chosen)
        else:
            model = model or FunctionalCTBN.from_preset(chosen.refit_preset, seed=chosen.seed)
            evaluation, schedule = _compare(cohort, model, clusters, chosen)
    is_sample = len(cohort) > chosen.evaluation_people
    evaluation.at = schedule.at if isinstance(schedule.at, str) else "ages"
    evaluation.notes = [
        *["A random sample of the people was used (see --evaluation-people)."] * is_sample,
        *schedule.notes,
        *evaluation.notes,
        *["There are too few people and cases to judge predictions by."] * evaluation.scores.empty,
    ]
    return evaluation


def model_names(cohort: Cohort, settings: EvaluationSettings, notes: list[str]) -> list[str]:
    names: list[str] = list(dict.fromkeys(settings.models))
    count = int(cohort.common.sum())
    if not names:
        raise InputError("--models names no model.")
    for name, most in _MOST_CONDITIONS.items():
        if name in names:
            advice = "Leave it out of --models, or group the codes into fewer --conditions."
            limits.refuse_above(most, count, f"conditions for {name} to hold", advice)
        elif settings.paper_baselines and count <= most:
            names.append(name)
        elif settings.paper_baselines:
            notes.append(f"{name} holds at most {most} conditions, and is left out.")
    return names


def _compare(
    cohort: Cohort, model: FunctionalCTBN, clusters: TemporalNMF | None, settings: EvaluationSettings
) -> tuple[Evaluation, Schedule]:
    used = set(model.network_.design.variables) if hasattr(model, "network_") else set()
    if model.covariates is None and used - {"age", "sex"}:
        raise InputError("This model was saved without its formula. Take it from its study, or set its `covariates`.")
    groupings, (train, test) = groupings_for(cohort, settings.by), split(cohort, settings)
    notes: list[str] = []
    if "clusters" in (settings.nodes, model.nodes) and (cohort.conditions["kind"] != "cluster").all():
        found = TemporalNMF(**clusters.checked() if clusters else {"seed": settings.seed}).fit(train)
        train, test = found.as_conditions(train), found.as_conditions(test)
        model = type(model)(**model.checked()).set_params(nodes="clusters", require=(), forbid=())
        notes.append("The clusters were found again without those held out, so their numbers may not be the study's.")
    elif clusters is not None:
        raise InputError('`clusters` is for a network among clusters. Give nodes="clusters" too.')
    names, schedule = model_names(train, settings, notes), schedule_for(test, settings)
    evaluation = Scorebook().evaluation()
    try:
        if len(schedule.years):
            evaluation = judge_models(*_fitted(names, model, train, settings.seed), test, schedule, groupings, settings)
    except TooLittleData:
        pass
    evaluation.notes = notes + evaluation.notes
    return evaluation, schedule


def _fitted(
    names: list[str], model: FunctionalCTBN, train: Cohort, seed: int
) -> tuple[dict[str, Network | Forecast], Network]:
    """Each model, and the network whose conditions and covariates the baselines are given."""
    fit = partial(model.fit_rates, train, stability_draws=0)  # Stability describes edges, and changes no prediction.
    leading = fit() if "fctbn" in names else fit(**_NO_EDGES)
    networks: dict[str, Callable[[], Network]] = {
        "fctbn": lambda: leading,
        "demographics": lambda: fit(**_NO_EDGES | _AGE_AND_SEX, modifiers=None),
        "ctbn": lambda: ClassicCTBN(seed=model.seed).fit(train).network_,
    }
    baseline = partial(baseline_risks, train, list(leading.design.variables), seed)
    return {name: networks[name]() if name in networks else partial(baseline, name) for name in names}, leading


def baseline_risks(
    train: Cohort, variables: list[str], seed: int, name: str, landmarks: Landmarks, wanted: np.ndarray
) -> np.ndarray:
    """A baseline learns from landmarks of the kind that it is judged at."""
    times = landmarks.times if name == "boosting" else np.arange(1, landmarks.times[-1] + 1)
    examples = find_landmarks(train, landmarks.at, landmarks.conditions, times, _TRAINING_ALLOWANCE)
    if not len(examples):
        raise TooLittleData("No landmark is left to learn from.")
    if name == "boosting":
        from multimorbid.evaluation.baselines.boosting import boosted_risks

        return boosted_risks(examples, landmarks, variables, wanted, seed)
    from multimorbid.evaluation.baselines.lrmcl import LRMCL
    from multimorbid.evaluation.baselines.mtbn import MTBN

    return (MTBN if name == "mtbn" else LRMCL)(variables, seed).fit(examples).risks(landmarks)
