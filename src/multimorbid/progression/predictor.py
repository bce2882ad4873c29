"""The coefficients to predict with, and the network that holds them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from multimorbid.network import Baseline, Interactions, Network, Parents, Scores
from multimorbid.network.saved import coarsened
from multimorbid.network.terms import whenever_present
from multimorbid.network.windows import FIRST_WINDOW
from multimorbid.progression.contrasts import by_stage, excess_by_window
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.timing import Timing
from multimorbid.progression.estimates import Estimate, maximised
from multimorbid.progression.learning import Selected
from multimorbid.progression.optimise.prior import Prior
from multimorbid.progression.priors import LeftOut, starting_prior, with_columns_shrunk, with_windows_shrunk
from multimorbid.progression.problem import Problem
from multimorbid.progression.selection.evidence import beyond_the_usual
from multimorbid.progression.separation import held_finite

_LEVEL = 0.01
"""Of the tests for effects of time. It is strict, as a model with windows costs more to predict with."""
_RECENT_WEIGHT = 6.0
"""In the general score, a diagnosis under t years old counts this ÷ √t more than a long-standing one.

Health drifts, so a diagnosis says less of it as it ages. The weight was chosen by held-out likelihood on the NAFLD and
Delphi cohorts, which changes little with it.
"""
_WINDOW_WEIGHTS = np.array([4.0, 1.0])
"""Any diagnosis brings others to light, so the number of them in each of these first windows is a score.

A second diagnosis at one visit says less than the first, and log(1 + 4 × count) levels off sooner than with 1.
"""
_GENERAL_SHARE = 0.9
"""A liability stands for general health if this share of its loadings, by size, is positive."""


def for_prediction(problem: Problem, learnt: Selected, refit: Estimate | None = None) -> Estimate:
    """The `refit` with one flag for each parent, if it is at hand, serves where the same model is wanted."""
    settings, full = problem.settings, learnt.full.estimate.structure
    selected = np.isin(np.arange(full.edges), learnt.structure.shared_edges(full)[1])
    follows_closely, depends_on_time = _effects_of_time(problem, learnt, selected)
    timing = full.timing.for_prediction(depends_on_time)
    structure = replace(learnt.structure, timing=timing)
    shrinks = settings.predict_with == "calibrated" and bool(learnt.penalty)
    if shrinks:
        loadings = learnt.liabilities.loadings.T
        scores = _scores(loadings, timing, _most_effects_fade(problem, learnt))
        if len(loadings):  # Their scores stand in for most edges of a large cohort, at a fraction of the cost.
            explained = learnt.verdicts_on(structure).are_explained(settings.negligible)
            selected[selected] = ~explained | learnt.full.required[selected]
        structure = replace(full.keeping(selected | follows_closely), timing=timing, scores=scores)

    def shrunk(first: Estimate) -> Prior:
        out, verdicts = ~(selected | follows_closely), learnt.liabilities.verdicts
        left_out = LeftOut(full.edge_transition[out], verdicts.net[out], verdicts.error[out])
        prior = with_columns_shrunk(first, verdicts.specific[~out], left_out)
        if not (timing.windows and structure.edges):
            return prior
        excess = excess_by_window(problem.frame, structure, learnt.full.counts_of(structure))
        return with_windows_shrunk(first, prior, excess)

    if refit and not shrinks and timing == refit.structure.timing:
        estimate = refit
    else:
        start = structure.carry(learnt.full.estimate.coefficients, full)
        solver = problem.solver(start, starting_prior(problem, structure), is_far=shrinks)
        estimate = held_finite(problem, solver, maximised(problem, solver, shrunk if shrinks else None))
    if settings.predict_with == "penalised":
        return replace(estimate, coefficients=structure.carry(learnt.penalised, learnt.structure))
    return estimate


def _scores(loadings: np.ndarray, timing: Timing, fades: bool) -> np.ndarray:
    """Scores × nodes × stages: each liability, and the number of diagnoses in each of the first windows.

    Where what a diagnosis says of general health `fades`, old and new ones share one score, whose effect levels off. A
    new one then raises the rates of the healthy by a larger ratio than those of the ill, as it does in real records.
    """
    nodes, scores = loadings.shape[1], whenever_present(loadings, timing.cuts)
    recent = np.eye(timing.stages)[FIRST_WINDOW:][: timing.windows, None] * np.ones((nodes, 1))
    recent = recent[: len(_WINDOW_WEIGHTS)] * _WINDOW_WEIGHTS[: timing.windows, None, None]
    if fades and timing.windows:
        if len(loadings) and loadings[0].clip(0).sum() > _GENERAL_SHARE * np.abs(loadings[0]).sum():
            general = 0
            scores[general] /= loadings[0].mean()
        else:
            general, scores = -1, np.vstack([scores, whenever_present(np.ones((1, nodes)), timing.cuts)])
        scores[general, :, FIRST_WINDOW:] += _RECENT_WEIGHT / np.sqrt(timing.cuts)
        recent = recent[:1]  # The general score now stands for the later windows.
    return np.vstack([scores, recent]).round(2)


def _most_effects_fade(problem: Problem, learnt: Selected) -> bool:
    """Whether the usual pair's ratio is still above its lasting one after the first window, which visits inflate."""
    full = learnt.full.estimate
    structure, timing = full.structure, full.structure.timing
    is_onset = structure.edge_transition < structure.numbering.conditions
    if not (is_onset.any() and timing.windows > timing.apart):
        return False
    weights = excess_by_window(problem.frame, structure, learnt.full.counts)[:, timing.apart - timing.lagged :]
    return bool(np.median((weights @ full.groups[..., None])[is_onset]) > 0)


def _effects_of_time(problem: Problem, learnt: Selected, selected: np.ndarray) -> tuple[np.ndarray, bool]:
    """The candidates whose child follows at once more often than is usual; and whether any effect changes with time.

    The first are no edges, but they predict. Without the second the model stays Markov, so its risks can be exact.
    """
    full = learnt.full.estimate
    if not (full.structure.timing.windows and full.structure.edges):
        return np.zeros(len(selected), bool), False
    weights = by_stage(problem.frame, full.structure, learnt.full.counts)
    weights = weights[:, :-1] - weights[:, -1:]
    excess, error = np.stack([full.contrasts(window) for window in np.moveaxis(weights, 1, 0)], axis=2)
    unusual = (weights[:, 0] * beyond_the_usual(problem.frame, full, learnt.full.counts)).sum(axis=1)
    follows_closely = np.minimum(unusual, excess[:, 0]) / error[:, 0] > -ndtri(_LEVEL / learnt.full.pairs)
    squares = np.square(excess / error)
    changes = any(each.size and chdtrc(each.size, each.sum()) < _LEVEL for each in (squares, squares[selected]))
    return follows_closely, bool(changes or follows_closely.any())


def network_of(frame: Frame, nodes: pd.DataFrame, estimate: Estimate) -> Network:
    structure, count = estimate.structure, len(frame.transitions)
    windows, coefficients = structure.timing.cuts[: structure.timing.windows], estimate.coefficients.round(6)
    free = np.zeros((count, structure.free))
    free[structure.transitions] = coefficients[structure.free_indices]
    order = np.argsort(structure.edge_transition, kind="stable")
    weights = whenever_present(np.zeros((len(structure.scores), frame.nodes)), windows)
    roots = (np.linalg.cholesky(each + np.diag(1e-9 * each.diagonal())) for each in estimate.covariances)
    return Network(
        conditions=tuple(nodes["condition"]),
        labels=tuple(nodes["label"]),
        sex=tuple(nodes["sex"]),
        design=frame.design,
        windows=windows,
        possible=np.isin(np.arange(count), structure.transitions),
        baseline=Baseline.of(free[:, : structure.baseline]),
        scores=Scores.of(free[:, structure.baseline :], weights + structure.scores[..., : weights.shape[2]]),
        parents=Parents(
            structure.edge_transition[order],
            coefficients[structure.edge_indices[order]],
            structure.edge_parent[order],
            len(windows),
        ),
        interactions=Interactions.of([], frame.nodes),
        uncertainty=dict(zip(structure.transitions.tolist(), map(coarsened, roots), strict=True)),
    )
