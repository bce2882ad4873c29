"""Which edges are fitted at all: those that are allowed, rest on enough people and pass a screen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from multimorbid.network import DEATH
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.optimise.newton import Newton
from multimorbid.progression.optimise.quadratic import Quadratic
from multimorbid.progression.problem import Problem, listed

_LEAST_DEVIANCE = 4.0
_LEAST_OWN_INFORMATION = 1e-3


class Candidates(NamedTuple):
    structure: Structure
    required: np.ndarray
    """Transitions of the network × parents."""
    pairs: int
    """How many edges were possible before the data were looked at."""


def candidates(problem: Problem, baseline: np.ndarray) -> Candidates:
    """`baseline` is the exact-time fit without edges."""
    settings, edgeless, tally = problem.settings, problem.edgeless, problem.exact.tally
    nodes, only = problem.frame.nodes, problem.frame.only
    allowed = np.vstack([~np.eye(nodes, dtype=bool) & (np.add.outer(only, only) != 3)] * 2 + [np.ones(nodes, bool)])
    allowed[np.setdiff1d(np.arange(len(allowed)), edgeless.transitions)] = False
    required, forbidden = _named(problem, "require"), _named(problem, "forbid")
    required &= allowed & (settings.max_parents > 0)
    allowed &= required | ~forbidden
    supported = allowed & (tally.people[:, :-1] > problem.cohort.small_count)
    if (required & ~supported).any():
        parents = listed(problem.nodes, np.flatnonzero((required & ~supported).any(axis=0)))
        problem.notes.append(f"Required edges from {parents} are left out where too few people have them.")

    structure = replace(edgeless, parents=[np.flatnonzero(row) for row in supported[edgeless.transitions]])
    is_required = required[structure.edge_transition, structure.edge_parent]
    if not settings.max_parents:
        structure = edgeless
    elif max(map(len, structure.parents)) > settings.max_parents:
        structure = structure.keeping(is_required | _screened(problem, structure, baseline))
        problem.notes.append("Each condition's possible parents were screened one at a time before the joint fit.")
    return Candidates(structure, required, int(allowed.sum()))


def _named(problem: Problem, setting: str) -> np.ndarray:
    """Transitions × parents: the edges that a setting names. An edge covers both onset and remission."""
    names = problem.nodes["condition"].tolist()
    named = np.zeros((2 * len(names) + 1, len(names)), bool)
    for parent, child in problem.settings.edges(setting, problem.cohort.conditions):
        children, parents = (
            np.array([end in ("*", name) for name in among])
            for end, among in ((child, [*names, *names, DEATH]), (parent, names))
        )
        named |= np.outer(children, parents)
    return named


def _screened(problem: Problem, structure: Structure, baseline: np.ndarray) -> np.ndarray:
    """Each transition's best parents, in turn by evidence and by strength, from observed and expected events."""
    exact, everything = problem.exact, range(len(structure.transitions))
    main_effects = replace(structure, group=1)
    plain = replace(exact, frame=replace(exact.frame, modifiers=exact.frame.modifiers[:, :1]))
    gradient = plain.on(main_effects).score(
        main_effects.carry(baseline, replace(problem.edgeless, group=1)), everything
    )[1]
    observed, total = (exact.tally.events[structure.edge_transition, parent] for parent in (structure.edge_parent, -1))
    total_expected = total - gradient[main_effects.starts[:-1]][structure.edge_owner]
    expected = np.maximum((observed - gradient[main_effects.edge_places[:, 0]]) * total / total_expected, 1e-9)
    others, others_expected = total - observed, np.maximum(total - expected, 1e-9)
    deviance = 2 * (xlogy(observed, observed / expected) + xlogy(others, others / others_expected))
    strength = np.abs(np.log(observed / expected)) - 3 / np.sqrt(observed)
    rank = np.minimum(structure.ranks(-deviance), structure.ranks(-strength) + 0.5)
    passed = deviance > _LEAST_DEVIANCE
    return passed & (structure.ranks(np.where(passed, rank, np.inf)) < problem.settings.max_parents)


def distinguishable(problem: Problem, solver: Newton, edgeless: np.ndarray) -> np.ndarray:
    """For each edge, whether its parent differs from the covariates and from each parent before it.

    A parent that nearly every event follows looks like one that everybody has. So what the solver's curvature puts in
    doubt is judged at the coefficients `edgeless`, which give no parent an effect.
    """
    structure = solver.objective.structure
    kept, ridge = np.ones(len(structure.edge_parent), bool), problem.ridge(structure)
    doubted = [index for index, model in solver.models.items() if not _distinct(structure, model, ridge).all()]
    judge = problem.solver(structure, edgeless)
    judge.curve(edgeless, doubted)
    for model in judge.models.values():
        kept[model.block.edges] = _distinct(structure, model, ridge)
    if not kept.all():
        parents = listed(problem.nodes, np.unique(structure.edge_parent[~kept]))
        problem.notes.append(
            f"These are left out as parents wherever everybody at risk has them, or they go exactly with another "
            f"parent or a covariate: {parents}."
        )
    return kept


def _distinct(structure: Structure, model: Quadratic, ridges: np.ndarray) -> np.ndarray:
    places, edges, _, grouped = model.block
    if not len(grouped):
        return np.ones(0, bool)
    mains, ridge = grouped[:: structure.group], ridges[places][grouped[0]]
    left = model.profile[2][:: structure.group, :: structure.group] - ridge * np.eye(len(mains))
    own = np.maximum(left.diagonal(), 1e-300)
    twins = np.tril(left**2 > (1 - _LEAST_OWN_INFORMATION) * np.outer(own, own), -1)
    twins &= np.equal.outer(structure.edge_owner[edges], structure.edge_owner[edges])
    varies = own > _LEAST_OWN_INFORMATION * model.hessian.diagonal()[mains] + ridge
    return varies & ~(twins & varies).any(axis=1)
