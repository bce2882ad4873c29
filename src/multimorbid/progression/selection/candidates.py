"""Which edges are fitted at all: those that are allowed, rest on enough events and pass a screen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from multimorbid.cohort.sex import who_can_have
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact.counts import EARLY, LASTING, RECENT
from multimorbid.progression.likelihood.exact.pairs import expected_by_phase
from multimorbid.progression.optimise.newton import Newton
from multimorbid.progression.optimise.quadratic import Quadratic
from multimorbid.progression.problem import Problem

_FEW_EVENTS = 10  # With no more than this, the normal approximation finds edges in noise.
_LEAST_DEVIANCE = 4.0  # A p-value of about 0.05, far laxer than that which selection will ask.
_LEAST_OWN_INFORMATION = 1e-3


class Candidates(NamedTuple):
    structure: Structure
    required: np.ndarray
    """Transitions of the network × parents."""
    pairs: int
    """How many edges were possible before the data were looked at."""


def candidates(problem: Problem, baseline: np.ndarray) -> Candidates:
    """`baseline` is the exact-time fit without edges."""
    settings, edgeless, numbering = problem.settings, problem.edgeless, problem.frame.transitions
    limited_to, nodes = problem.frame.limited_to, numbering.conditions
    between_conditions = ~np.eye(nodes, dtype=bool) & who_can_have(limited_to, limited_to)
    allowed = numbering.spread(between_conditions, True).T.copy()
    allowed[np.setdiff1d(np.arange(len(allowed)), edgeless.transitions)] = False
    required, forbidden = _named(problem, "require"), _named(problem, "forbid")
    required &= allowed & (settings.max_parents > 0)
    allowed &= required | ~forbidden
    events = problem.exact.counts.pair_events
    early, later = events[..., EARLY], events[..., RECENT] + events[..., LASTING]
    later[numbering.death] += early[numbering.death] * (not edgeless.timing.lagged)
    supported = allowed & (np.maximum(early, later) > np.where(required, 0, _FEW_EVENTS))
    if (required & ~supported).any():
        parents = problem.listed(np.flatnonzero((required & ~supported).any(axis=0)))
        problem.note(f"Required edges from {parents} are left out where nobody has them.")

    structure = replace(edgeless, parents=[np.flatnonzero(row) for row in supported[edgeless.transitions]])
    is_required = required[structure.edge_transition, structure.edge_parent]
    if not settings.max_parents:
        structure = edgeless
    elif max(map(len, structure.parents)) > settings.max_parents:
        structure = structure.keeping(is_required | _screened(problem, structure, baseline))
        problem.note("Each condition's possible parents were screened one at a time before the joint fit.")
    return Candidates(structure, required, int(allowed.sum()))


def _named(problem: Problem, setting: str) -> np.ndarray:
    """Transitions × parents: the edges that a setting names. An edge covers both onset and remission."""
    names = problem.nodes["condition"].tolist()
    outcomes = problem.frame.transitions.table(names)["child"]
    named = np.zeros((len(outcomes), len(names)), bool)
    for parent, child in problem.settings.edges(setting, problem.cohort.conditions):
        children, parents = (
            np.array([end in ("*", name) for name in among]) for end, among in ((child, outcomes), (parent, names))
        )
        named |= np.outer(children, parents)
    return named


def _screened(problem: Problem, structure: Structure, baseline: np.ndarray) -> np.ndarray:
    """Each transition's best parents, in turn by evidence and by strength, from observed and expected events."""
    main_effects, counts = replace(structure, modifiers=1), problem.exact.counts
    coefficients = main_effects.carry(baseline, problem.edgeless)
    expected, total_expected = expected_by_phase(problem.exact, main_effects, coefficients, roughly=True)
    observed = counts.pair_events[structure.edge_transition, structure.edge_parent].astype(float)
    total = counts.events[structure.edge_transition]
    expected *= (total / total_expected[structure.edge_owner])[:, None]

    def ranks(*phases: int) -> np.ndarray:
        seen, due = observed[:, phases].sum(axis=1), np.maximum(expected[:, phases].sum(axis=1), 1e-9)
        others, others_due = total - seen, np.maximum(total - due, 1e-9)
        deviance = 2 * (xlogy(seen, seen / due) + xlogy(others, others / others_due))
        strength = np.abs(np.log(np.maximum(seen, 0.5) / due)) - 3 / np.sqrt(np.maximum(seen, 0.5))
        rank = np.minimum(structure.ranks(-deviance), structure.ranks(-strength) + 0.5)
        return np.where(deviance > _LEAST_DEVIANCE, rank, np.inf)

    # One phase alone has fewer events and more chances to stand out, so its ranks count double.
    rank = np.minimum(ranks(RECENT, LASTING), 2 * np.minimum(ranks(RECENT), ranks(EARLY)) + 0.25)
    return np.isfinite(rank) & (structure.ranks(rank) < problem.settings.max_parents)


def distinguishable(problem: Problem, solver: Newton, baseline: np.ndarray) -> np.ndarray:
    """For each edge, whether its parent differs from the covariates and from each parent before it.

    The solver is given its curvature at the `baseline`, where no parent has an effect. Elsewhere, a parent that nearly
    every event follows would look like one that everybody has.
    """
    structure, blocks = solver.objective.structure, range(len(solver.blocks))
    solver.curve(baseline, blocks)
    found = {index: _distinct(solver, solver.models[index]) for index in blocks}
    if doubtful := [index for index in blocks if solver.is_roughly_curved(index) and not found[index].all()]:
        solver.curve(baseline, doubtful, closely=True)
        found |= {index: _distinct(solver, solver.models[index]) for index in doubtful}
    kept = np.concatenate(list(found.values()))
    if not kept.all():
        problem.note(
            "These are left out as parents wherever everybody at risk has them, or they go exactly with another "
            f"parent or a covariate: {problem.listed(structure.edge_parent[~kept])}."
        )
    return kept


def _distinct(solver: Newton, model: Quadratic) -> np.ndarray:
    structure, block = solver.objective.structure, model.block
    information = model.hessian - solver.prior.precision(block.transitions)
    free = structure.free_indices[block.transitions].ravel() - block.indices.start
    mains = structure.edge_indices[block.edges, 0] - block.indices.start
    among_free, across = information[np.ix_(free, free)], information[np.ix_(free, mains)]
    left = information[np.ix_(mains, mains)] - across.T @ np.linalg.lstsq(among_free, across, rcond=1e-12)[0]
    own, owners = np.maximum(left.diagonal(), 1e-300), structure.edge_owner[block.edges]
    twins = np.tril(left**2 > (1 - _LEAST_OWN_INFORMATION) * np.outer(own, own), -1) & np.equal.outer(owners, owners)
    varies = own > _LEAST_OWN_INFORMATION * information.diagonal()[mains] + 1e-9
    return varies & ~(twins & varies).any(axis=1)
