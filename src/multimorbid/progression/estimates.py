"""A fit on given edges, with the covariance of its coefficients."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from multimorbid.network import Baseline, Interactions, Network, Parents, Scores
from multimorbid.network.saved import coarsened
from multimorbid.network.terms import whenever_present
from multimorbid.progression.design.structure import Extra, Structure
from multimorbid.progression.optimise.newton import TOLERANCE, Newton
from multimorbid.progression.problem import Problem, listed

_CURVATURE_HOLDS_WITHIN = 0.1


@dataclass(frozen=True, eq=False)
class Estimate:
    structure: Structure
    coefficients: np.ndarray
    covariances: list[np.ndarray]
    """For each transition."""
    log_likelihood: float

    @property
    def groups(self) -> np.ndarray:
        return self.coefficients[self.structure.edge_places]

    @property
    def errors(self) -> np.ndarray:
        return np.sqrt(np.concatenate([covariance.diagonal() for covariance in self.covariances]))

    def contrasts(self, edges: np.ndarray, places: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of `edges`, a weighted sum of the coefficients at its row of `places`, and its standard error."""
        owners = self.structure.edge_owner[edges]
        within = places - self.structure.starts[owners, None]
        variances = np.zeros(len(edges))
        for owner in np.unique(owners):
            rows = np.flatnonzero(owners == owner)
            covariance = self.covariances[owner][within[rows, :, None], within[rows, None, :]]
            variances[rows] = np.einsum("ei,eij,ej->e", weights[rows], covariance, weights[rows])
        return (self.coefficients[places] * weights).sum(axis=1), np.sqrt(variances)


def maximised(problem: Problem, solver: Newton) -> np.ndarray:
    """The maximum without a group penalty. The solver is left with the curvature there."""
    coefficients = solver.maximise(tolerance=TOLERANCE if problem.settings.penalty else TOLERANCE / 1e6)
    note_unconverged(problem, solver)
    solver.straighten(coefficients, _CURVATURE_HOLDS_WITHIN if problem.settings.penalty else 0)
    return coefficients


def extended(problem: Problem, refit: Estimate, extra: Extra, ridge: np.ndarray | None = None) -> Estimate:
    """The same edges with one more covariate. Both fits expect each edge's own events, so one curvature serves."""
    structure = replace(refit.structure, extra=extra)
    start = structure.carry(refit.coefficients, refit.structure)
    solver = problem.solver(structure, start, ridge)
    solver.curve(start, range(len(solver.blocks)))
    models = dict(solver.models)
    coefficients = solver.maximise(tolerance=8 * TOLERANCE)
    note_unconverged(problem, solver)
    solver.models = models
    return estimated(solver, coefficients)


def estimated(solver: Newton, coefficients: np.ndarray) -> Estimate:
    structure, blocks, covariances = solver.objective.structure, solver.objective.blocks, []
    for index, model in sorted(solver.models.items()):
        covariance, cuts = model.covariance(), structure.starts[blocks[index] : blocks[index + 1] + 1]
        cuts = cuts - cuts[0]
        covariances += [covariance[start:stop, start:stop] for start, stop in pairwise(cuts)]
    return Estimate(structure, coefficients, covariances, solver.log_likelihood)


def note_unconverged(problem: Problem, solver: Newton) -> None:
    if solver.unconverged:
        blocks, nodes = solver.objective.blocks, problem.frame.nodes
        members = np.concatenate([np.arange(blocks[index], blocks[index + 1]) for index in solver.unconverged])
        transitions = solver.objective.structure.transitions[members]
        children = listed(problem.nodes, np.unique(transitions[transitions < 2 * nodes] % nodes)) or "death"
        note = f"The fit did not converge for {children}. Treat those rates with care, or use fewer covariates."
        problem.notes.extend({note} - set(problem.notes))


def network_of(problem: Problem, estimate: Estimate) -> Network:
    structure, count = estimate.structure, 2 * problem.frame.nodes + 1
    free = np.zeros((count, structure.baseline + 1))
    free[structure.transitions, : structure.free] = estimate.coefficients[structure.free_places]
    order = np.argsort(structure.edge_transition, kind="stable")
    uncertainty = {}
    for transition, covariance in zip(structure.transitions, estimate.covariances, strict=True):
        root = np.linalg.cholesky(covariance + np.diag(1e-9 * covariance.diagonal()))
        root = _blurred(root, problem, structure)
        if structure.extra is None:
            root = np.insert(np.insert(root, structure.baseline, 0.0, axis=0), structure.baseline, 0.0, axis=1)
        uncertainty[int(transition)] = coarsened(root)
    return Network(
        conditions=tuple(problem.nodes["condition"]),
        labels=tuple(problem.nodes["label"]),
        sex=tuple(problem.nodes["sex"]),
        design=problem.frame.design,
        possible=np.isin(np.arange(count), structure.transitions),
        baseline=Baseline.of(free[:, :-1].round(6)),
        scores=Scores.of(free[:, -1:].round(6), whenever_present(np.ones((1, problem.frame.nodes)), ())),
        parents=Parents(
            structure.edge_transition[order], estimate.groups[order].round(6), structure.edge_parent[order]
        ),
        interactions=Interactions.of([], problem.frame.nodes),
        uncertainty=uncertainty,
    )


def _blurred(root: np.ndarray, problem: Problem, structure: Structure) -> np.ndarray:
    """A covariance's root, with each row that may rest on a small count rounded to steps as wide as that error.

    Such a row's entries give the events on each side of a split, such as by sex. With n on one side, its standard
    error is at least 1 / (2√n). Rows for age and year are left alone: they are no counts, and must cancel each other.
    """
    if not problem.cohort.small_count:
        return root
    least, frame = 0.5 / np.sqrt(problem.cohort.small_count), problem.frame
    moving = np.append(frame.baseline[1], np.ones(structure.free - structure.baseline))
    moving = np.append(moving, np.resize(frame.modifiers[1], len(root) - structure.free))
    step = float(f"{least:.1g}")
    rough = np.round(root / step) * step
    np.fill_diagonal(rough, np.maximum(rough.diagonal(), step))
    return np.where(((moving == 0) & (np.linalg.norm(root, axis=1) >= least))[:, None], rough, root)
