"""Terms with next to no events on one side, whose size the data cannot bound."""

from dataclasses import replace

import numpy as np

from multimorbid.outputs import first_few
from multimorbid.progression.contrasts import lasting_log_ratios
from multimorbid.progression.estimates import Estimate, maximised
from multimorbid.progression.likelihood.exact.counts import EdgeCounts
from multimorbid.progression.optimise.sampled import SampledNewton
from multimorbid.progression.priors import weak_prior
from multimorbid.progression.problem import Problem

SEPARATED = "Few or no events fall on one side of these terms (separation)"
_FEW_EVENTS = 10  # The usual least for a term of a regression.
_LARGE_RATIO = 5.0  # About one standard deviation of the weak prior. It decides only what the note names.


def held_finite(problem: Problem, solver: SampledNewton, estimate: Estimate) -> Estimate:
    """Without a prior, a separated term runs off towards infinity. Each such term alone is given the weak prior."""
    runaway = estimate.errors > 2
    structure, prior, weak = estimate.structure, estimate.prior, weak_prior(problem, estimate.structure)
    runaway[structure.edge_indices[:, structure.modifiers :]] = False  # No shrinkage was asked for a window.
    if problem.settings.penalty or not runaway.any():
        return estimate
    free = np.where(runaway[structure.free_indices], weak.free, prior.free)
    edges = np.where(runaway[structure.edge_indices, None], weak.edges, prior.edges)
    solver.replace_prior(replace(prior, free=free, edges=edges))
    return maximised(problem, solver)


def note_separated(problem: Problem, estimate: Estimate, counts: EdgeCounts) -> None:
    """Name each edge and covariate whose ratio is large, and is known no better than a few events would tell."""
    structure, frame = estimate.structure, problem.frame
    names, children = np.array(problem.names, object), frame.transitions.node
    edges = _is_separated(*lasting_log_ratios(frame, estimate, counts))
    terms = list(names[structure.edge_parent[edges]] + " → " + names[children[structure.edge_transition[edges]]])

    # A curve's later columns are no ratios, and a number's ratio is taken over two standard deviations.
    columns = [index for index, name in enumerate(frame.design.baseline_names) if index and "[curve" not in name]
    indices, design = structure.free_indices[:, columns], frame.design
    owner, column = np.nonzero(_is_separated(2 * estimate.coefficients[indices], 2 * estimate.errors[indices]))
    variables = [
        ":".join(design.factors[factor].name for factor, _ in each) for each in design.expand(design.baseline_terms)
    ]
    found = zip(np.take(variables, columns)[column], names[children[structure.transitions[owner]]], strict=True)
    terms += [f"{variable} for {child}" for variable, child in found if variable not in ("age", "year")]
    if terms:
        problem.note(
            f"{SEPARATED}, so a weak prior holds their hazard ratios back, and the true ones may be more extreme: "
            f"{first_few(list(dict.fromkeys(terms)))}."
        )


def _is_separated(log_ratio: np.ndarray, error: np.ndarray) -> np.ndarray:
    return (np.abs(log_ratio) > np.log(_LARGE_RATIO)) & (error**-2 < _FEW_EVENTS)
