"""The coefficients to predict with."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import chdtrc

from multimorbid.progression.bursts import burst_years
from multimorbid.progression.estimates import Estimate, extended
from multimorbid.progression.learning import Learnt
from multimorbid.progression.likelihood.exact.poisson import ExactTimes
from multimorbid.progression.problem import Problem

_LEVEL = 0.01
_SLIGHT = 0.05  # A log ratio for each standard deviation of a covariate.


def for_prediction(problem: Problem, learnt: Learnt) -> Estimate:
    refit = learnt.refit
    if problem.settings.predict_with == "penalised":
        return replace(refit, coefficients=learnt.penalised)
    if problem.settings.predict_with == "refit" or not learnt.penalty:
        return refit
    structure = replace(refit.structure, extra="burden")
    ridge = problem.ridge(structure)
    ridge[structure.free_places[:, -1]] = 4.0
    if len(refit.groups):
        ridge[structure.edge_places] = 1 / np.maximum(
            (refit.groups**2 - refit.errors[refit.structure.edge_places] ** 2).mean(axis=0), 1e-3
        )
    return _without_noise(extended(_after_bursts(problem), refit, "burden", ridge), refit)


def _after_bursts(problem: Problem) -> Problem:
    """The problem with a lag as long as the burst that follows an onset, if there is one."""
    settings = problem.settings
    lag = 0.0 if problem.cohort.is_panel else burst_years(problem.cohort)
    if lag <= settings.lag:
        return problem
    problem.notes.append(
        f"Onsets crowd together, so the model for prediction is fitted with a lag of {lag * 12:.0f} month(s)."
    )
    lagged = ExactTimes.of(problem.cohort, problem.frame, lag, settings.seed)
    return replace(problem, exact=lagged, likelihood=lagged)


def _without_noise(estimate: Estimate, refit: Estimate) -> Estimate:
    """Set to zero each term that shows no effect on any transition, and move the others to make up for it.

    The covariances stay, so intervals still allow for those terms.
    """
    structure, coefficients = estimate.structure, estimate.coefficients.copy()
    scores, before = refit.coefficients / refit.errors, refit.structure
    idle = np.zeros(structure.size, bool)
    for column in range(1, structure.group):
        idle[structure.edge_places[:, column]] = _is_noise(scores[before.edge_places[:, column]])
    for column in range(1, structure.baseline):
        places = before.free_places[:, column]
        # A covariate was named because it should matter, so it goes only where it is known to be slight.
        slight = np.median(refit.errors[places]) < _SLIGHT
        idle[structure.free_places[:, column]] = slight and _is_noise(scores[places])
    burden = structure.free_places[:, -1]
    idle[burden] = _is_noise((coefficients / estimate.errors)[burden])
    for (start, stop), covariance in zip(pairwise(structure.starts), estimate.covariances, strict=True):
        own, zeroed = coefficients[start:stop], idle[start:stop]
        own -= covariance[:, zeroed] @ np.linalg.solve(covariance[np.ix_(zeroed, zeroed)], own[zeroed])
    return replace(estimate, coefficients=coefficients)


def _is_noise(scores: np.ndarray) -> bool:
    """Whether z scores are unremarkable both together and one by one."""
    squares, count = scores**2, len(scores)
    return bool(count and min(chdtrc(count, squares.sum()), count * chdtrc(1, squares.max())) > _LEVEL)
