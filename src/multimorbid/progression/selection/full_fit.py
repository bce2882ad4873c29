"""The fit with every candidate edge, from which the edges are selected."""

from typing import NamedTuple

import numpy as np

from multimorbid.compute import resumable
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.estimates import Estimate, maximised
from multimorbid.progression.likelihood import Objective
from multimorbid.progression.likelihood.exact.counts import EdgeCounts
from multimorbid.progression.likelihood.panel.two_state import TwoStatePanel
from multimorbid.progression.optimise.newton import Newton, Tolerance
from multimorbid.progression.optimise.prior import Prior
from multimorbid.progression.optimise.sampled import SampledNewton
from multimorbid.progression.priors import starting_prior
from multimorbid.progression.problem import Problem
from multimorbid.progression.selection.candidates import candidates, distinguishable
from multimorbid.progression.selection.evidence import chi_squares

_ROUGHLY = Tolerance(step=5.0)
_FEWEST_GROUPS = 40


class FullFit(NamedTuple):
    estimate: Estimate
    counts: EdgeCounts
    chi_squares: np.ndarray
    """The evidence for each edge."""
    required: np.ndarray
    pairs: int
    """How many edges were possible before the data were looked at."""

    def counts_of(self, structure: Structure) -> EdgeCounts:
        return self.counts.of(structure.shared_edges(self.estimate.structure)[1])


class GroupScores:
    """The gradients of random groups of people. They are found once, at or near the full fit."""

    def __init__(self, objective: Objective, folds: int) -> None:
        self._objective, self._count = objective, folds * -(-_FEWEST_GROUPS // folds)
        self._scores = np.empty((0, 0))

    def exact_score(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their sum spares a pass of its own. The full fit needs its log-likelihood only up to a constant."""
        self._scores = resumable("groups", lambda: {"all": self._objective.group_scores(at, self._count)})["all"]
        return np.zeros(len(self._objective.blocks) - 1), self._scores.sum(axis=0)

    def deviations(self, at: np.ndarray) -> np.ndarray:
        if not self._scores.size:
            self.exact_score(at)
        return self._scores - np.mean(self._scores, axis=0)


def full_fit(problem: Problem) -> tuple[Newton, FullFit, GroupScores]:
    """The solver is left at the full fit."""
    edgeless = problem.edgeless
    prior = starting_prior(problem, edgeless)
    solver = SampledNewton(problem.exact.on(edgeless), prior.centre, prior, is_far=True)
    if solver.objective.has_rough_score or solver.objective.has_pilot:
        solver.use_rough_score()
    baseline = solver.maximise(_ROUGHLY)
    structure, required, pairs = candidates(problem, baseline)
    if problem.likelihood is not problem.exact:
        baseline = problem.solver(baseline, prior).maximise(_ROUGHLY)

    start = structure.carry(baseline, edgeless)
    solver = problem.solver(start, starting_prior(problem, structure), is_far=True)
    if not (kept := distinguishable(problem, solver, start)).all():
        solver = narrowed(problem, solver, solver.prior.within(structure.keeping(kept)), start)
        structure = solver.objective.structure

    if isinstance(problem.likelihood, TwoStatePanel):
        solver.restart(first := solver.maximise(_ROUGHLY))
        problem.likelihood.follow(structure, first)
    groups, counts = GroupScores(solver.objective, problem.settings.folds), problem.exact.edge_counts(structure)
    estimate, required = (
        maximised(problem, solver, exact_score=groups.exact_score).by_edge_only(),
        required[structure.edge_transition, structure.edge_parent],
    )
    return solver, FullFit(estimate, counts, chi_squares(problem.frame, estimate, counts), required, pairs), groups


def narrowed(problem: Problem, wider: Newton, prior: Prior, start: np.ndarray) -> SampledNewton:
    """A solver for some of the edges, which starts from the curvature already known."""
    solver = problem.solver(start[prior.structure.indices_in(wider.objective.structure)], prior)
    solver.adopt(wider)
    return solver
