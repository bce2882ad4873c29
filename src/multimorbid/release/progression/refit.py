"""An estimate fitted again, with the coefficients that rest on few held at values that do not depend on them.

To set such a coefficient aside afterwards would not do. The others were fitted beside it, and give it back.
"""

from dataclasses import replace

import numpy as np

from multimorbid.progression.design.structure import Structure
from multimorbid.progression.estimates import Estimate, maximised
from multimorbid.progression.optimise.newton import Tolerance
from multimorbid.progression.optimise.prior import Prior
from multimorbid.progression.priors import starting_prior
from multimorbid.progression.problem import Problem
from multimorbid.progression.separation import held_finite
from multimorbid.release.progression.few import Few
from multimorbid.settings.disclosure import ROUND_TO

_HELD = 1e9  # The precision of a prior that no cohort moves.
_WINDOW_STEP = 0.25  # Of a prior's log ratio. The hidden window helped to teach the prior, so it is given coarsely.
_FORGETS_ITS_START = Tolerance(step=0.01)


def refitted(problem: Problem, estimate: Estimate, few: Few, fix_windows: bool) -> tuple[Estimate, np.ndarray]:
    """The estimate without its edges that rest on few, and which of its coefficients are fixed.

    A transition in which nothing rests on few keeps its exact coefficients.
    """
    wider = estimate.structure
    dropped = few.edges[few.rows_of(wider)]
    structure = wider.keeping(~dropped)
    indices, owner = (
        structure.indices_in(wider),
        np.repeat(np.arange(len(wider.transitions)), np.diff(structure.starts)),
    )
    prior = estimate.prior.within(structure)

    def fixed_under(prior: Prior) -> np.ndarray:
        windows = prior.centre[structure.edge_indices[:, structure.modifiers :]]
        return few.fixed(structure, np.round(windows / _WINDOW_STEP) * _WINDOW_STEP if fix_windows else None)

    changed = np.zeros(len(wider.transitions), bool)
    changed[wider.edge_owner[dropped]] = changed[owner[~np.isnan(fixed_under(prior))]] = True
    holds_few = changed.copy()
    holds_few[structure.edge_owner[few.windows[few.rows_of(structure)].any(axis=1)]] |= bool(structure.timing.windows)
    prior, relearnt = _without_what_few_taught(problem, prior, holds_few, few.largest)
    changed |= relearnt
    values = fixed_under(prior)
    is_fixed = ~np.isnan(values)
    if not changed.any():
        return estimate, is_fixed
    changed |= problem.likelihood is not problem.exact  # A panel's transitions are fitted together.

    start = np.where(is_fixed, values, estimate.coefficients[indices])
    part = _of_transitions(_holding(prior, values), changed)
    solver = problem.solver(start[changed[owner]], part)
    if not problem.fits_on_sample(solver.objective):
        solver.maximise(_FORGETS_ITS_START)
    found = held_finite(problem, solver, maximised(problem, solver))
    start[changed[owner]] = found.coefficients
    coefficients, covariances = np.where(is_fixed, values, start), list(estimate.covariances)
    for index, covariance in zip(np.flatnonzero(changed), found.covariances, strict=True):
        free = ~is_fixed[owner == index]
        covariances[index] = covariance * np.outer(free, free) + np.diag(~free / _HELD)

    # A level's count is hidden, so the total that it is part of is given no more precisely than in the tables.
    events = problem.exact.counts.events[structure.transitions]
    for index in np.flatnonzero(is_fixed[structure.free_indices[:, : structure.baseline]].any(axis=1)):
        ratio = max(round(events[index] / ROUND_TO), 1) * ROUND_TO / events[index]
        coefficients[structure.starts[index]] += np.log(ratio)
        covariances[index] = covariances[index] / ratio
    return Estimate(prior, coefficients, covariances, np.nan), is_fixed


def with_variances(estimate: Estimate, variances: np.ndarray) -> Estimate:
    """`variances` is added to those of the coefficients."""
    own = np.split(variances, estimate.structure.starts[1:-1])
    return replace(
        estimate, covariances=[matrix + np.diag(each) for matrix, each in zip(estimate.covariances, own, strict=True)]
    )


def _without_what_few_taught(
    problem: Problem, prior: Prior, holds_few: np.ndarray, largest: int
) -> tuple[Prior, np.ndarray]:
    """A prior is learnt from the other transitions or edges of a kind. From a few, it would carry their small counts.

    Also returns the transitions whose prior has changed.
    """
    structure, plain = prior.structure, starting_prior(problem, prior.structure)
    kind = structure.numbering.joined(0, 1, 2)[structure.transitions]
    is_tainted = np.bincount(kind, holds_few, 3) > 0
    free = (is_tainted & (np.bincount(kind, minlength=3) <= largest))[kind]
    edges = (is_tainted & (np.bincount(kind[structure.edge_owner], minlength=3) <= largest))[kind[structure.edge_owner]]
    centre = prior.centre.copy()
    for indices in (structure.free_indices[free], structure.edge_indices[edges]):
        centre[indices] = plain.centre[indices]
    changed = free & (prior.free != plain.free).any(axis=1)
    changed[structure.edge_owner[edges & (prior.edges != plain.edges).any(axis=(1, 2))]] = True
    precisions = (
        np.where(free[:, None], plain.free, prior.free),
        np.where(edges[:, None, None], plain.edges, prior.edges),
    )
    return Prior(structure, centre, *precisions), changed


def _holding(prior: Prior, values: np.ndarray) -> Prior:
    structure, held = prior.structure, _HELD * ~np.isnan(values)
    edges = prior.edges + held[structure.edge_indices, None] * np.eye(structure.group)
    return Prior(structure, np.where(held, values, prior.centre), prior.free + held[structure.free_indices], edges)


def _of_transitions(prior: Prior, wanted: np.ndarray) -> Prior:
    whole = prior.structure
    parents = [each for each, is_wanted in zip(whole.parents, wanted, strict=True) if is_wanted]
    structure: Structure = replace(whole, transitions=whole.transitions[wanted], parents=parents)
    centre = prior.centre[np.repeat(wanted, np.diff(whole.starts))]
    return Prior(structure, centre, prior.free[wanted], prior.edges[wanted[whole.edge_owner]])
