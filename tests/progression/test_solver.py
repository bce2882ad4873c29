import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimorbid.progression.optimise._fista import fista
from multimorbid.progression.optimise.newton import Tolerance
from multimorbid.progression.selection.full_fit import full_fit
from multimorbid.progression.selection.path import Selection
from tests.progression.cohorts import cohort_of, problem_of, small_tables
from tests.progression.lasso_paths import STORED, lasso_path, objectives, stored_problem
from tests.progression.literal import regressions


def violation(gradient, groups, thresholds):
    """How far each group is from the lasso's optimality conditions, given the gradient of the smooth loss."""
    norms = np.linalg.norm(groups, axis=1)
    active = np.linalg.norm(gradient + (thresholds / np.where(norms > 0, norms, 1))[:, None] * groups, axis=1)
    return np.where(norms > 0, active, np.maximum(np.linalg.norm(gradient, axis=1) - thresholds, 0))


@given(st.integers(0, 10_000), st.integers(1, 6), st.integers(1, 4))
@pytest.mark.kernels
def test_fista_meets_the_optimality_conditions(seed, groups, size):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(40, groups * size)) + rng.normal(size=(40, 1))
    hessian, linear, thresholds = (
        design.T @ design,
        rng.normal(0, 10, (3, groups * size)),
        rng.uniform(0, 20, (3, groups)),
    )
    start = rng.normal(size=groups * size)
    solutions, lengths = fista(hessian, linear - hessian @ start, thresholds, start, 1e-14)
    assert lengths == pytest.approx(((solutions - start) @ hessian * (solutions - start)).sum(axis=1))
    for x, b, cut in zip(solutions, linear, thresholds, strict=True):
        assert violation((hessian @ x - b).reshape(groups, size), x.reshape(groups, size), cut).max() < 1e-4


def test_a_penalised_path_matches_adelie():
    """`python -m benchmarks.progression_path --store` runs adelie for these figures."""
    stored, problem = json.loads(STORED.read_text()), stored_problem()
    path = lasso_path(problem, 4)
    theirs, places = np.array(stored["coefficients"]), path.structure.edge_indices
    found = objectives(path, path.coefficients, list(regressions(problem, path.structure)))
    assert found == pytest.approx(stored["objectives"], abs=0.01)
    assert path.coefficients == pytest.approx(theirs, abs=3e-3)
    assert (path.coefficients[:, places].any(axis=2) == theirs[:, places].any(axis=2)).all()
    assert 0 < theirs[1, places].any(axis=1).sum() < len(places)


def test_the_default_lasso_is_optimal_on_the_data_itself():
    problem = problem_of(cohort_of(*small_tables(1500)))
    solver, full, groups = full_fit(problem)
    structure, penalty = (
        solver.objective.structure,
        Selection(solver, full, groups, problem.settings).penalty(4.0),
    )
    best = solver.maximise(Tolerance(1e-9), penalty)
    fits = zip(regressions(problem, structure), np.split(best, structure.starts[1:-1]), strict=True)
    gradient = np.concatenate(
        [years * np.exp(design @ part) @ design - observed for (design, years, observed), part in fits]
    )
    gradient -= solver.prior.gradient(best)
    for block in solver.blocks:
        own, slopes, roots = best[block.indices], gradient[block.indices], penalty.roots[block.edges.start]
        assert np.abs(slopes[block.free]).max() < 1e-3
        slopes = np.linalg.solve(roots.mT, slopes[block.grouped].reshape(len(roots), -1, 1))[..., 0]
        groups = (roots @ own[block.grouped].reshape(len(roots), -1, 1))[..., 0]
        assert violation(slopes, groups, penalty.weights[block.edges]).max() < 1e-3


def test_quadratic_cross_validation_is_close_to_refitting_each_fold():
    problem = problem_of(cohort_of(*small_tables()), covariates="sex", folds=2, windows="none")
    solver, full, groups = full_fit(problem)
    penalties = np.array([100.0, 30.0, 5.0])
    quick = Selection(solver, full, groups, problem.settings).held_out_deviance(penalties).sum(axis=0)

    def half(shard, which):
        return shard.filter((shard.uniform(0, "progression folds") * 20).astype(int) % 2 == which)

    halves = [
        type(problem.exact).of(problem.cohort.map(half, which), problem.frame, problem.exact.timing, 0)
        for which in (0, 1)
    ]
    literal = np.zeros(3)
    for train, test in (halves, halves[::-1]):
        solver, full, groups = full_fit(replace(problem, exact=train, likelihood=train))
        selection, held_out = (
            Selection(solver, full, groups, problem.settings),
            test.on(solver.objective.structure),
        )
        for place, strength in enumerate(penalties):
            literal[place] -= (
                2
                * held_out.score(solver.maximise(Tolerance(), selection.penalty(strength)), list(solver.models))[
                    0
                ].sum()
            )
    assert quick - quick[-1] == pytest.approx(literal - literal[-1], rel=0.2, abs=3)
