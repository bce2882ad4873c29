"""The paper's penalised problem, as the tests and the benchmark put it to us and to adelie."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.progression.design.structure import Structure
from multimorbid.progression.learning import solutions_along
from multimorbid.progression.selection.full_fit import full_fit
from multimorbid.progression.selection.path import Selection
from tests.progression.cohorts import cohort_of, problem_of

STORED = Path(__file__).with_name("adelie.json")


class LassoPath(NamedTuple):
    structure: Structure
    penalties: np.ndarray
    weights: np.ndarray
    coefficients: np.ndarray
    seconds: float
    """Of the path alone."""


def lasso_path(problem, length=30):
    """The unpenalised fit, its adaptive weights, and the path from the penalty that removes every edge down to 1."""
    solver, full, groups = full_fit(problem)
    selection = Selection(solver, full, groups, problem.settings)
    penalties = np.geomspace(selection.penalties()[0], 1, length)
    began = time.perf_counter()
    coefficients = solutions_along(solver, selection, penalties)[0]
    weights = selection.penalty(1.0).weights
    return LassoPath(solver.objective.structure, penalties, weights, coefficients, time.perf_counter() - began)


def objectives(path, coefficients, data):
    """For each penalty, minus the log-likelihood plus the penalty, from the design matrices."""
    totals = path.penalties * (np.linalg.norm(coefficients[:, path.structure.edge_indices], axis=2) @ path.weights)
    for owner, (design, years, observed, *_) in enumerate(data):
        own = coefficients[:, slice(*path.structure.starts[owner : owner + 2])].T
        totals = totals + years @ np.exp(design @ own) - observed @ own
    return totals


def stored_problem():
    """Drawn without the simulator, whose draws may change. A shared frailty gives it edges."""
    rng, count = np.random.default_rng(0), 1500
    people = pd.DataFrame({"person": range(count), "start_age": 50, "end_age": 60, "bmi": rng.normal(27, 4, count)})
    waits = rng.exponential(12, (count, 4)) / rng.gamma(1.5, 1 / 1.5, (count, 1)) ** [1, 1, 1, 0]
    events = pd.DataFrame(50 + waits, columns=["aa", "bb", "cc", "dd"]).assign(person=people["person"])
    events = events.melt("person", var_name="code", value_name="age").query("age < 60")
    return problem_of(
        cohort_of(events, people, small_count=0), covariates="bmi", penalty=0, group_norm="plain", windows="none"
    )
