"""The association of every pair, from the fit with the candidate edges and one more pass over a sample."""

from dataclasses import replace

import numpy as np

from multimorbid.cohort.sex import who_can_have
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.liabilities.associations import Associations
from multimorbid.progression.likelihood.exact.counts import EARLY, LASTING, RECENT
from multimorbid.progression.problem import Problem
from multimorbid.progression.selection.full_fit import FullFit

_FEWEST_EXPECTED = 0.2  # By prevalence alone. Rarer pairs say nothing, and among thousands of conditions they are most.
_CALIBRATING_EVENTS = 10.0


def associations_of(problem: Problem, full: FullFit) -> Associations:
    """Rows are the network's transitions. Time starts after the first window, except for death.

    There is a span for the later windows, if there are any, and one for all time.
    """
    estimate, counts = full.estimate, problem.exact.counts
    wide = _with_every_pair(problem, estimate.structure)
    coefficients, fitted = (
        wide.carry(estimate.coefficients, estimate.structure),
        wide.shared_edges(estimate.structure)[0],
    )
    timing, objective = wide.timing, problem.exact.on(wide)
    sums = objective.expected(coefficients, range(len(wide.transitions)), objective.has_rough_score)
    groups, applies = sums[wide.edge_indices], wide.applies[timing.in_order]
    person = np.where(wide.modifier_of == 0, 1, groups / groups[:, :1].clip(1e-300))
    by_stage = _by_stage(wide, groups)

    # A pair that was left out is set against the transition's other events, as the fit would have set it.
    events = counts.pair_events[wide.edge_transition, wide.edge_parent].astype(float)
    others = np.maximum(counts.events[wide.edge_transition] - events.sum(axis=1), 0.5)
    others_expected = np.maximum(sums[wide.starts[:-1]][wide.edge_owner] - by_stage.sum(axis=1), 0.5)
    scale, reference = others / others_expected, 1 / others
    if problem.likelihood is problem.exact:
        scale[fitted] = 1
        if objective.has_rough_score:
            by_stage, variance = _calibrated(by_stage, _expected_at_the_maximum(full), fitted, wide.edge_parent)
            reference += variance
    without = scale[:, None] * by_stage * np.exp(-(coefficients[wide.edge_indices] * person) @ applies.T)

    counts_early = (wide.edge_transition == wide.numbering.death) & (not timing.lagged)
    counted = (np.arange(len(applies)) >= timing.apart) | counts_early[:, None]
    observed = np.cumsum([events[:, RECENT] + counts_early * events[:, EARLY], events[:, LASTING]], axis=0)
    expected = np.cumsum([(without * counted)[:, :-1].sum(axis=1), without[:, -1]], axis=0)

    shares = (by_stage * counted)[fitted].clip(1e-9)
    log_ratio, error = estimate.contrasts(shares @ applies * person[fitted] / shares.sum(axis=1, keepdims=True))
    if problem.likelihood is problem.exact:
        reference[fitted] = np.maximum(error**2 - 1 / observed[-1, fitted].clip(0.5), 1 / others[fitted])
    else:  # A panel's changes are not dated, so its own likelihood knows better than their count.
        observed[-1, fitted], expected[-1, fitted], reference[fitted] = error**-2, error**-2 * np.exp(-log_ratio), 0

    spans = slice(None) if timing.windows > timing.apart else slice(1, None)
    return Associations(*(_matrices(wide, values) for values in (observed[spans], expected[spans], reference)))


def _by_stage(structure: Structure, sums: np.ndarray) -> np.ndarray:
    """Events in each stage that follows an onset, from the sums of each edge's columns of the design."""
    windows = sums[:, structure.modifiers :]
    return np.column_stack([windows, sums[:, 0] - windows[:, structure.timing.apart :].sum(axis=1)]).clip(0)


def _expected_at_the_maximum(full: FullFit) -> np.ndarray:
    """A fit expects as many events of each edge and stage as there are, less the pull of its prior."""
    structure, prior = full.estimate.structure, full.estimate.prior
    pull = prior.edges @ (full.estimate.groups - prior.centre[structure.edge_indices])[..., None]
    return _by_stage(structure, full.counts.events @ structure.applies - pull[..., 0])


def _calibrated(
    rough: np.ndarray, exact: np.ndarray, fitted: np.ndarray, parents: np.ndarray
) -> tuple[np.ndarray, float]:
    """Expected events from a sample, mended by those known for the `fitted` pairs; and the log variance that is left.

    A sample's error lies mostly in how much of each parent's time it holds, which is the same for every child.
    """
    totals = np.full((2, parents.max() + 1, rough.shape[1]), _CALIBRATING_EVENTS)
    np.add.at(totals[0], parents[fitted], exact)
    np.add.at(totals[1], parents[fitted], rough[fitted])
    mended = rough * (totals[0] / totals[1])[parents]
    variance = np.mean(np.log((exact.sum(axis=1) + 1) / (mended[fitted].sum(axis=1) + 1)) ** 2) if len(exact) else 0.0
    mended[fitted] = exact
    return mended, float(variance)


def _with_every_pair(problem: Problem, candidates: Structure) -> Structure:
    counts, limited_to, numbering = problem.exact.counts, problem.frame.limited_to, candidates.numbering
    between_conditions = ~np.eye(numbering.conditions, dtype=bool) & who_can_have(limited_to, limited_to)
    pairs = numbering.spread(between_conditions, True).T & (
        np.outer(counts.events, counts.prevalence()) > _FEWEST_EXPECTED
    )
    pairs[candidates.edge_transition, candidates.edge_parent] = True
    return replace(candidates, parents=[np.flatnonzero(row) for row in pairs[candidates.transitions]])


def _matrices(structure: Structure, by_edge: np.ndarray) -> np.ndarray:
    matrices = np.full((*by_edge.shape[:-1], len(structure.numbering), structure.numbering.conditions), np.nan)
    matrices[..., structure.edge_transition, structure.edge_parent] = by_edge
    return matrices
