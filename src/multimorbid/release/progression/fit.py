"""From an exact fit to one in which no coefficient rests on few people."""

from dataclasses import dataclass, replace

import numpy as np

from multimorbid.progression.estimates import Estimate
from multimorbid.progression.fit import NetworkFit, RatesFit
from multimorbid.progression.problem import Problem
from multimorbid.progression.separation import SEPARATED, note_separated
from multimorbid.release.progression.few import Few
from multimorbid.release.progression.refit import refitted, with_variances

_UNKNOWN = 1e30


@dataclass(frozen=True, eq=False)
class ReleasedFit:
    fit: NetworkFit
    marked: NetworkFit
    """The same with no precision at all in what is fixed, so that any ratio that leans on it has no interval."""
    few: Few
    fixed: np.ndarray
    """Of the coefficients of the fit by window."""
    lost_edges: np.ndarray
    """For each transition, whether an edge to it is left out."""
    has_changed: bool


def released_fit(problem: Problem, exact: NetworkFit, largest: int) -> ReleasedFit:
    few, learnt = Few.of(problem, exact, largest), exact.learnt
    refit = refitted(problem, learnt.refit, few, fix_windows=False)
    # Its windows are published one by one, so those that rest on few need only be left out.
    by_window = (
        refit if learnt.by_window is learnt.refit else refitted(problem, learnt.by_window, few, fix_windows=False)
    )
    kept = ~few.edges[few.rows_of(learnt.refit.structure)]
    learnt = replace(
        learnt,
        structure=by_window[0].structure,
        refit=refit[0],
        by_window=by_window[0],
        penalised=learnt.penalised[by_window[0].structure.indices_in(learnt.by_window.structure)],
        stability=None if learnt.stability is None else learnt.stability[kept],
    )
    fit = replace(exact, learnt=learnt, predictor=released_predictor(problem, exact, few))
    unknown = [with_variances(estimate, _UNKNOWN * fixed) for estimate, fixed in (refit, by_window)]
    marked = replace(fit, learnt=replace(learnt, refit=unknown[0], by_window=unknown[1]))
    has_changed = fit.predictor is not exact.predictor or learnt.by_window is not exact.learnt.by_window
    lost_edges = np.diff(learnt.refit.structure.edge_starts) < np.diff(exact.learnt.refit.structure.edge_starts)
    return ReleasedFit(fit, marked, few, by_window[1], lost_edges, has_changed)


def released_notes(problem: Problem, safe: ReleasedFit) -> list[str]:
    """Whether a term is called separated depends on its small count, so only the terms that are left are judged."""
    problem = replace(problem, notes=[note for note in safe.fit.notes if not note.startswith(SEPARATED)])
    learnt = safe.fit.learnt
    note_separated(problem, learnt.refit, learnt.full.counts_of(learnt.refit.structure))
    if safe.lost_edges.any():
        problem.note("Edges that rest on few people are left out.")
    if safe.has_changed:
        problem.note("Levels and windows in which few people have an event are pooled, and their ratios are not shown.")
    return problem.notes


def released_predictor(problem: Problem, exact: RatesFit, few: Few) -> Estimate:
    """A fixed coefficient is as uncertain as a ratio with half the largest hidden count on one side."""
    predictor, fixed = refitted(problem, exact.predictor, few, fix_windows=True)
    structure = predictor.structure
    variances = np.full(structure.size, 0.5 / few.largest)  # A standardised column spans 2.
    variances[structure.edge_indices[:, structure.modifiers :]] = 2 / few.largest
    if len(structure.scores) and few.loadings.any():
        scores = structure.scores.copy()
        scores[: exact.learnt.liabilities.loadings.shape[1], few.loadings] = 0
        predictor = replace(predictor, prior=replace(predictor.prior, structure=replace(structure, scores=scores)))
    return with_variances(predictor, variances * fixed) if fixed.any() else predictor
