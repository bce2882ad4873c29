"""The priors that keep a fit finite, and those that are learnt from all the edges together."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from multimorbid.progression.design.structure import Structure
from multimorbid.progression.estimates import Estimate
from multimorbid.progression.optimise.prior import Prior
from multimorbid.progression.problem import Problem
from multimorbid.progression.shrinkage import Evidence, from_the_others, spread_of

LOG_RATIO_SD = 1.5
"""Before the data, 95% of hazard ratios lie between 1/19 and 19. That weighs as much as half an event."""
_PRECISIONS = {"intercept": 0.01, "covariate": 0.1, "modifier": 1.0, "score": 1.0}
"""On standardised columns, where an event adds about 1. None weighs more than one event."""
_NEGLIGIBLE = 1e-4
"""Enough to keep a matrix invertible, and too little to move a ratio that the data fix."""
_EDGES_FOR_A_MEAN = 20
"""With fewer edges, the error in their mean modifier would cost about as much as the mean gains."""


def weak_prior(problem: Problem, structure: Structure) -> Prior:
    free = np.full(structure.free, _PRECISIONS["score"])
    contrast = problem.frame.level_contrasts
    free[: structure.baseline] = np.where(contrast > 0, (contrast / LOG_RATIO_SD) ** 2, _PRECISIONS["covariate"])
    free[0] = _PRECISIONS["intercept"]
    group = np.where(structure.modifier_of == 0, LOG_RATIO_SD**-2, _PRECISIONS["modifier"])
    return _diagonal(problem, structure, free, group)


def starting_prior(problem: Problem, structure: Structure) -> Prior:
    """The weak prior, or none to speak of under `--penalty 0`."""
    if problem.settings.penalty:
        return weak_prior(problem, structure)
    return _diagonal(problem, structure, np.full(structure.free, _NEGLIGIBLE), np.full(structure.group, _NEGLIGIBLE))


def _diagonal(problem: Problem, structure: Structure, free: np.ndarray, group: np.ndarray) -> Prior:
    precisions = np.tile(free, (len(structure.transitions), 1)), np.tile(np.diag(group), (structure.edges, 1, 1))
    return Prior(structure, problem.crude(structure), *precisions)


def _kinds(structure: Structure, transitions: np.ndarray) -> Iterator[np.ndarray]:
    """The indices among `transitions` of each kind that occurs: onset, remission and death."""
    kind = structure.numbering.joined(0, 1, 2)[transitions]
    return (np.flatnonzero(kind == each) for each in np.unique(kind))


def with_windows_shrunk(first: Estimate, prior: Prior, excess: np.ndarray) -> Prior:
    """`prior`, with each edge's windows drawn towards what its parent's other edges, and all edges, show in `first`.

    `excess` gives, for each edge of `first`, its windows' excess over its lasting effect as weights on its group.
    """
    structure, edges, centre = prior.structure, prior.edges.copy(), prior.centre.copy()
    there, windows = structure.shared_edges(first.structure)[1], slice(structure.group - excess.shape[1], None)
    evidence, excess = _evidence_of(first, excess).of(there), excess[there]
    edges[:, windows, windows] = 0
    for kind in _kinds(structure, structure.edge_transition):
        mean, covariance = from_the_others(evidence.of(kind), structure.edge_parent[kind])
        edges[kind] += excess[kind].mT @ np.linalg.solve(covariance, excess[kind])
        centre[structure.edge_indices[kind, windows]] = mean
    return replace(prior, edges=edges, centre=centre)


class LeftOut(NamedTuple):
    """The candidates that a model has no edge for, with their log ratios net of the liabilities."""

    transition: np.ndarray
    net: np.ndarray
    error: np.ndarray

    def evidence(self, structure: Structure, transition: int) -> Evidence:
        """That of those which are of the same kind as `transition`."""
        kind = structure.numbering.joined(0, 1, 2)
        alike = (kind[self.transition] == kind[transition]) & np.isfinite(self.net / self.error)
        precision = self.error[alike, None] ** -2
        return Evidence(precision[..., None], precision * self.net[alike, None])


def with_columns_shrunk(first: Estimate, specific: np.ndarray, left_out: LeftOut) -> Prior:
    """For prediction: a covariate or score is drawn towards its usual effect, and a lasting effect towards none.

    Edges that are not `specific` have a spread of their own, since the scores already say most of what they say. The
    candidates `left_out` count in that spread, because the others were kept for being large. Among enough edges a
    modifier too is drawn towards its usual effect: most hazard ratios fall with age.
    """
    structure, prior = first.structure, first.prior
    free, edges, centre = prior.free.copy(), prior.edges.copy(), prior.centre.copy()
    for kind in _kinds(structure, structure.transitions):
        indices = structure.free_indices[kind, 1:]
        mean, variance = from_the_others(_separately(first, indices, free[kind, 1:]))
        centre[indices], free[kind, 1:] = mean[..., 0], 1 / variance[..., 0, 0]
    lasting = np.arange(structure.modifiers)
    kinds = _kinds(structure, structure.edge_transition)
    for kind in (each[specific[each] == side] for each in kinds for side in np.unique(specific[each])):
        evidence = _separately(first, structure.edge_indices[kind][:, lasting], edges[kind][:, lasting, lasting])
        edges[kind[:, None], lasting, lasting] = 1 / spread_of(evidence, around_zero=True)[:, 0, 0]
        if not specific[kind[0]]:
            others = left_out.evidence(structure, structure.edge_transition[kind[0]])
            pooled = Evidence(*(np.concatenate([own[:, 0], more]) for own, more in zip(evidence, others, strict=True)))
            edges[kind, 0, 0] = 1 / spread_of(pooled, around_zero=True)[0, 0]
    modifiers = lasting[1:]
    for kind in _kinds(structure, structure.edge_transition):
        if len(modifiers) and len(kind) >= _EDGES_FOR_A_MEAN:
            indices, cells = structure.edge_indices[kind][:, modifiers], (kind[:, None], modifiers, modifiers)
            mean, variance = from_the_others(_separately(first, indices, prior.edges[cells]))
            centre[indices], edges[cells] = mean[..., 0], 1 / variance[..., 0, 0]
    return Prior(structure, centre, free, edges)


def _separately(first: Estimate, indices: np.ndarray, prior_precision: np.ndarray) -> Evidence:
    """What the data alone say of each of these coefficients, whose priors are centred on zero."""
    precision = first.errors[indices] ** -2
    return Evidence(
        (precision - prior_precision).clip(0)[..., None, None], (precision * first.coefficients[indices])[..., None]
    )


def _evidence_of(first: Estimate, weights: np.ndarray) -> Evidence:
    """What the data alone say of some weighted sums of each edge's coefficients, one for each of its last windows."""
    others = first.structure.group - weights.shape[1]
    precision = np.linalg.inv(first.group_covariances)
    weighted = precision @ first.groups[..., None]
    precision[:, others:, others:] -= first.prior.edges[:, others:, others:]
    back = np.linalg.inv(np.hstack([np.tile(np.eye(others, weights.shape[2]), (len(weights), 1, 1)), weights]))
    both = back.mT @ np.concatenate([precision @ back, weighted], axis=2)
    left = both[:, others:] - both[:, others:, :others] @ np.linalg.solve(both[:, :others, :others], both[:, :others])
    return Evidence(left[..., others:-1], left[..., -1])
