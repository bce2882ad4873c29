"""The p-value of each candidate edge, from all the coefficients that may direct it."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, exprel, ndtr

from multimorbid.confidence import Z_95
from multimorbid.progression.contrasts import by_stage
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.estimates import Estimate
from multimorbid.progression.likelihood.exact.counts import EdgeCounts

_OMNIBUS_SHARE = 0.2
"""Of the significance level, for an effect of any shape. The rest is shared by a lasting one and a fading one."""
_SMALLEST_P, _LARGEST_P = 1e-200, 0.9


class _Tests(NamedTuple):
    p_values: np.ndarray
    omnibus: np.ndarray
    """Its χ²."""


def beyond_the_usual(frame: Frame, full: Estimate, counts: EdgeCounts) -> np.ndarray:
    """Edges × their coefficients, with each window less what most pairs of conditions show in it.

    Any diagnosis marks a visit, at which others are found, so all pairs rise in the first window and then dip.
    """
    structure, groups = full.structure, full.groups.copy()
    weights = by_stage(frame, structure, counts)
    excess = ((weights[:, : structure.timing.windows] - weights[:, -1:]) @ groups[..., None])[..., 0]
    for kind in (structure.numbering.onsets, structure.numbering.remissions):
        edges = np.flatnonzero((kind.start <= structure.edge_transition) & (structure.edge_transition < kind.stop))
        # The median is drawn to zero as far as its 95% interval allows, since among few pairs it may be a true edge's.
        tail = int(np.floor((len(edges) - Z_95 * np.sqrt(len(edges))) / 2))
        if len(edges) and tail >= 0:
            groups[edges, structure.modifiers :] -= np.clip(0, *np.sort(excess[edges], axis=0)[[tail, -1 - tail]])
    return groups


def chi_squares(frame: Frame, full: Estimate, counts: EdgeCounts) -> np.ndarray:
    """For each edge, the χ² that has its p-value, on as many degrees of freedom as there are modifier columns."""
    structure, timing = full.structure, full.structure.timing
    stages, found = by_stage(frame, structure, counts), np.zeros(structure.edges)
    events = counts.events[:, timing.in_order] + 0.5
    modifiers = np.tile(np.eye(structure.group)[1 : structure.modifiers], (structure.edges, 1, 1))
    groups, untested = beyond_the_usual(frame, full, counts), (~structure.tested).sum(axis=1)
    for first in np.unique(untested):
        edges = untested == first
        weights = np.hstack([stages[edges, first:], modifiers[edges]])
        covariance = weights @ full.group_covariances[edges] @ weights.mT
        estimates = (weights @ groups[edges, :, None])[..., 0]
        if first and timing.ties:
            share = full.group_covariances[edges, 0, structure.modifiers] * counts.events[edges, timing.tied] / 2
            estimates, covariance = _with_ties_least_favourable(estimates, covariance, share, stages.shape[1] - first)
        p_values, omnibus = _tests(estimates, covariance, events[edges, first:])
        found[edges] = np.where(
            p_values > _SMALLEST_P, chdtri(structure.modifiers, p_values.clip(max=_LARGEST_P)), omnibus
        )
    return found


def _with_ties_least_favourable(
    estimates: np.ndarray, covariance: np.ndarray, share: np.ndarray, stages: int
) -> tuple[np.ndarray, np.ndarray]:
    """The half of the ties that is counted before the parent is a `share` of the rate that each stage is compared with.

    Nothing tells their true order, so an edge must hold with anything from none to all of them counted there. Their
    people may differ from the others too, by a standard deviation say, which would move a modifier by that share.
    """
    is_stage, share = np.arange(estimates.shape[1]) < stages, share.clip(0, 0.95)
    weights = np.linalg.solve(covariance, is_stage * 1.0)
    shift = (-(estimates * weights).sum(axis=1) / (weights @ is_stage)).clip(-np.log1p(share), -np.log1p(-share))
    return estimates + np.outer(shift, is_stage), covariance + share[:, None, None] ** 2 * np.diag(~is_stage)


def _tests(estimates: np.ndarray, covariance: np.ndarray, events: np.ndarray) -> _Tests:
    """`estimates` has a log ratio for each stage that `events` has, and then the modifiers."""
    errors, stages = np.sqrt(covariance.diagonal(axis1=1, axis2=2)), events.shape[1]
    correlation = covariance / errors[:, :, None] / errors[:, None]
    # With few events a Wald score misleads, so each is turned into the signed root of a Poisson likelihood ratio.
    own = (1 / (events * errors[:, :stages] ** 2)).clip(max=1)  # The share of the variance from the parent's side.
    skewed, scores = (estimates[:, :stages] * (2 * own - 1)).clip(-5, 20), estimates / errors
    skewed[np.abs(skewed) < 1e-6] = 1e-6
    scores[:, :stages] *= np.sqrt(2 * (1 - exprel(-skewed)) / skewed)
    omnibus = (scores * np.linalg.solve(correlation, scores[..., None])[..., 0]).sum(axis=1)

    def along(shape: np.ndarray) -> np.ndarray:
        expected = shape / (errors[:, :stages] * np.exp(estimates[:, :stages] * own / 2))  # With no effect's errors.
        weights = np.linalg.solve(correlation[:, :stages, :stages], expected[..., None])[..., 0]
        return (weights * scores[:, :stages]).sum(axis=1) / np.sqrt((weights * expected).sum(axis=1))

    shaped = [2 * ndtr(-np.abs(along(np.ones(stages))))]
    if stages > 1:  # A rise that halves from each window to the next, and does not last.
        shaped.append(ndtr(-along(np.append(0.5 ** np.arange(stages - 1), 0))))
    share = _OMNIBUS_SHARE * (scores.shape[1] > 1)
    any_shape = chdtrc(scores.shape[1], omnibus) / (share or 1)
    return _Tests(np.minimum(np.min(shaped, axis=0) * len(shaped) / (1 - share), any_shape), omnibus)
