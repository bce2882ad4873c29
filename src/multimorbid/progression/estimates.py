"""A fit on given edges, with the covariance of its coefficients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from multimorbid.compute import map_tasks
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood import Objective
from multimorbid.progression.optimise.newton import Newton, Tolerance, resumed_score
from multimorbid.progression.optimise.prior import Prior
from multimorbid.progression.optimise.quadratic import Quadratic
from multimorbid.progression.optimise.sampled import SampledNewton
from multimorbid.progression.problem import Problem

_CURVATURE_HOLDS_WITHIN, _ROUGH_CURVATURE_HOLDS_WITHIN = 0.2, 0.15
_ROUGH = Tolerance(step=5.0, left_each=0.1)


@dataclass(frozen=True, eq=False)
class Estimate:
    prior: Prior
    coefficients: np.ndarray
    covariances: list[np.ndarray]
    """For each transition."""
    log_likelihood: float

    @property
    def structure(self) -> Structure:
        return self.prior.structure

    @property
    def groups(self) -> np.ndarray:
        """Edges × their coefficients."""
        return self.coefficients[self.structure.edge_indices]

    @cached_property
    def group_covariances(self) -> np.ndarray:
        structure = self.structure
        within = np.split(
            structure.edge_indices - structure.starts[structure.edge_owner, None], structure.edge_starts[1:-1]
        )
        return np.concatenate(
            [matrix[own[:, :, None], own[:, None]] for matrix, own in zip(self.covariances, within, strict=True)]
        )

    @cached_property
    def errors(self) -> np.ndarray:
        return np.sqrt(np.concatenate([covariance.diagonal() for covariance in self.covariances]))

    def by_edge_only(self) -> "Estimate":
        """It keeps its `errors` and `group_covariances`, and lets go of the large matrices."""
        light = replace(self, covariances=[])
        vars(light).update(errors=self.errors, group_covariances=self.group_covariances)
        return light

    def contrasts(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each edge, a weighted sum of its first coefficients, and the standard error."""
        used = slice(weights.shape[1])
        variances = np.einsum("ei,eij,ej->e", weights, self.group_covariances[:, used, used], weights)
        return (self.groups[:, used] * weights).sum(axis=1), np.sqrt(variances)


def maximised(
    problem: Problem,
    solver: SampledNewton,
    learn_prior: Callable[[Estimate], Prior] | None = None,
    exact_score: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None,
) -> Estimate:
    """The maximum without a group penalty. The solver is left with the curvature there.

    `learn_prior` is shown a first, rough estimate, and gives the prior for the final one.

    A large cohort is fitted on a sample, whose error is then taken out by one `exact_score` from everybody.
    """
    objective, from_sample = solver.objective, problem.fits_on_sample(solver.objective)
    if from_sample:
        solver.use_rough_score()
    solver.start_on_pilot(_ROUGH)
    if from_sample or learn_prior or solver.is_far:
        start = solver.maximise(_ROUGH)
        solver.straighten(start, _ROUGH_CURVATURE_HOLDS_WITHIN)
        if learn_prior:
            solver.replace_prior(learn_prior(_estimated(solver, start)))
            start = solver.maximise(_ROUGH) if from_sample else start
        if from_sample:
            solver.correct_rough_score(start, *(exact_score or partial(_exact_score, objective))(start))
    coefficients = solver.maximise(problem.tolerance)
    if from_sample:
        coefficients = solver.finish_on_everybody(start, coefficients, problem.tolerance)
    note_unconverged(problem, solver)
    solver.straighten(coefficients, _CURVATURE_HOLDS_WITHIN if problem.settings.penalty else 0)
    return _estimated(solver, coefficients)


def _exact_score(objective: Objective, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return resumed_score("exact", objective, at, range(len(objective.blocks) - 1))


def _estimated(solver: Newton, coefficients: np.ndarray) -> Estimate:
    structure, covariances = solver.objective.structure, []
    models = [model for _, model in sorted(solver.models.items())]
    for model, covariance in zip(models, map_tasks(Quadratic.covariance, models), strict=True):
        cuts = np.append(structure.starts[model.block.transitions] - model.block.indices.start, len(covariance))
        covariances += [covariance[start:stop, start:stop] for start, stop in pairwise(cuts)]
    return Estimate(solver.prior, coefficients, covariances, solver.log_likelihood)


def note_unconverged(problem: Problem, solver: Newton) -> None:
    if solver.unconverged:
        transitions = solver.objective.structure.transitions
        failed = np.concatenate([transitions[solver.blocks[index].transitions] for index in solver.unconverged])
        children = problem.listed(problem.frame.transitions.node[failed])
        problem.note(f"The fit did not converge for {children}. Treat those rates with care, or use fewer covariates.")
