"""Fit models on some people and judge them on the others."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from multimorbid import limits
from multimorbid.cohort import Cohort
from multimorbid.compute import map_shards, one_blas_thread
from multimorbid.errors import InputError
from multimorbid.evaluation.external import judge_saved
from multimorbid.evaluation.forecasts import network_risks
from multimorbid.evaluation.landmarks import find_landmarks, parse_at
from multimorbid.evaluation.results import Evaluation, gather
from multimorbid.evaluation.scores import Judge, Judged
from multimorbid.inference import horizons
from multimorbid.network import Network
from multimorbid.progression import ClassicCTBN, FunctionalCTBN
from multimorbid.progression.problem import TooLittleData
from multimorbid.settings.evaluation import EvaluationSettings

_MOST_CONDITIONS = {"mtbn": 20, "lrmcl": 12}
_NETWORKS = ("fctbn", "ctbn", "demographics")


def evaluate(
    cohort: Cohort, model: FunctionalCTBN | None = None, *, preset: str | None = None, **settings: Any
) -> Evaluation:
    """AUC, Brier score and calibration of predictions from landmarks, on people that no fit has seen.

    `model` gives the settings with which to fit afresh on the training people. To judge a model that was fitted on
    another cohort, as it is and on everyone here, give it or its path as `saved_model`.
    The other settings are those of `multimorbid evaluate`.
    """
    saved = settings.pop("saved_model", None)
    chosen = EvaluationSettings.from_preset(preset, **settings)
    ages, years = parse_at(chosen.at, cohort), horizons(chosen.years)
    sample = _first_people(cohort, chosen.evaluation_people)
    notes = [] if sample is cohort else ["A random sample of the people was used (see --evaluation-people)."]
    if saved is not None and not set(chosen.models) <= set(EvaluationSettings.models):
        raise InputError("--saved-model judges that model alone. Leave out --models.")
    if model is not None and not isinstance(model, FunctionalCTBN):
        raise InputError("`model` must be a FunctionalCTBN. Name the others in `models`.")
    with one_blas_thread():
        if saved is not None:
            evaluation = judge_saved(saved, sample, ages, years, chosen.seed)
        else:
            names = model_names(cohort, chosen, notes)
            model = model or FunctionalCTBN.from_preset(chosen.refit_preset, seed=chosen.seed)
            evaluation = _compare(names, model, *sample.split(chosen.held_out, chosen.seed), ages, years, chosen.seed)
    too_few = ["There are too few people and cases to judge predictions by."] * evaluation.scores.empty
    evaluation.notes = notes + evaluation.notes + too_few
    return evaluation


def model_names(cohort: Cohort, settings: EvaluationSettings, notes: list[str]) -> list[str]:
    names: list[str] = list(dict.fromkeys(settings.models))
    count = int((cohort.people_with > cohort.small_count).sum())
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


def _first_people(cohort: Cohort, most: int) -> Cohort:
    """People are in random order, so the first are a fair sample."""
    if len(cohort) <= most:
        return cohort
    ends = accumulate(map_shards(len, cohort.shards))
    whole, surplus = next((place, end - most) for place, end in enumerate(ends) if end >= most)
    last = cohort.shards[whole].load()
    return replace(cohort, shards=[*cohort.shards[:whole], last.filter(np.arange(len(last)) < len(last) - surplus)])


def _compare(
    names: list[str],
    model: FunctionalCTBN,
    train: Cohort,
    test: Cohort,
    ages: np.ndarray | None,
    years: np.ndarray,
    seed: int,
) -> Evaluation:
    # The baselines get the functional model's conditions and covariates, so one is fitted even if it is not judged.
    leading = "fctbn" if "fctbn" in names else "demographics"
    try:
        networks = {name: _fit(name, model, train) for name in _NETWORKS if name in (leading, *names)}
    except TooLittleData:
        return gather({})
    conditions, variables = networks[leading].conditions, list(networks[leading].design.variables)
    landmarks = find_landmarks(test, ages, conditions, years)
    if not len(landmarks):
        return gather({})
    judge = Judge(landmarks, train.small_count)

    def risks(name: str) -> np.ndarray:
        if name in networks:
            return network_risks(networks[name], landmarks, seed)
        if name == "boosting":
            from multimorbid.evaluation.baselines.boosting import boosted_risks

            examples = find_landmarks(train, ages, conditions, years, training=True)
            return boosted_risks(examples, landmarks, variables, judge.worth_predicting(), seed)
        from multimorbid.evaluation.baselines.lrmcl import LRMCL
        from multimorbid.evaluation.baselines.mtbn import MTBN

        examples = find_landmarks(train, ages, conditions, np.arange(1, years[-1] + 1), training=True)
        return (MTBN(variables, seed) if name == "mtbn" else LRMCL(variables, seed)).fit(examples).risks(landmarks)

    def judgement(name: str) -> Iterator[Judged]:
        yield from judge.judge(risks(name))  # Lazily, so that only one model's risks are held at a time.

    evaluation = gather({name: judgement(name) for name in names} if judge.worth_predicting().any() else {})
    evaluation.notes = judge.notes if len(evaluation.scores) else []
    return evaluation


def _fit(name: str, model: FunctionalCTBN, train: Cohort) -> Network:
    if name == "ctbn":
        return ClassicCTBN(seed=model.seed).fit(train).network_
    changes: dict[str, Any] = {"max_parents": 0, "require": ()} if name == "demographics" else {}
    changes["stability_draws"] = 0  # It describes edges, and changes no prediction.
    return model.fit_rates(train, **changes)
