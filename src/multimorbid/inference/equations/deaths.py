"""How much faster those with a new condition die than those without it."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from multimorbid.compute.vectors import Vector, Vectors, exp, same_for_all, subroutine
from multimorbid.inference.equations._vectors import dot, multiply, zero_rows, zeros
from multimorbid.inference.equations.edges import EdgeTerms
from multimorbid.inference.equations.scores import Moments, ScoreTerms
from multimorbid.inference.equations.state import TINY, Chances, Rates, Step
from multimorbid.inference.wiring import plain

_SHORT_WINDOW = 0.5  # Years: short beside a step, so that its deaths may be dated to the onset.
# A frailty is only like the differences between futures, which build up over time. So these weights were fitted to
# sampled risks in five networks, written and fitted. The tests and the benchmark check others.
_OF_SCORES, _OF_PARENTS, _OF_BOTH = 1.4, 0.35, 2.7  # The parts of the frailty's variance.
_OF_THIS_STAGE = 0.6  # The share of a stage's excess hazard that those alive in it have been through.
# Most of the effect of `hardy` on everyone's rate comes through their having fewer conditions, so only a part is
# applied directly. The deaths that this counts are held within a multiple of those that leave the stock.
_IN_THE_RATE, _MOST_COUNTED = 0.2, 1.5
_OF_COMPANY = 0.6  # Under 1, as those with several fatal conditions are the first to die.


class DeathTerms(NamedTuple):
    edges: np.ndarray
    """Those into death."""
    parent: np.ndarray
    early: np.ndarray
    """As in `EdgeTerms`, for those edges."""
    effects: np.ndarray
    """Of the scores on death."""
    lift: np.ndarray
    """Conditions × two for each score: for its lasting weights, and for its covariance with the log rate of death."""
    first_window: float
    """Its years if it is short, and otherwise 0. Its deaths are taken off at onset, so any ratio can be borne."""


class Deaths(NamedTuple):
    spared: Vectors
    """The death rate of those without each condition, as a share of everyone's."""
    fatality: Vectors
    """Stages × conditions: what having it multiplies that rate by."""
    hardy: Vectors
    """What its holders' part in everyone's rate is multiplied by, as the frailest of them have died of it already."""
    company: Vectors
    """One ratio, for all conditions: the part that comes from having more of death's other parents."""


def death_terms(edges: EdgeTerms, scores: ScoreTerms, bounds: np.ndarray) -> DeathTerms:
    effects, fatal = scores.effects, np.flatnonzero(edges.child == len(scores.effects) - 1)
    return DeathTerms(
        edges=fatal,
        parent=edges.parent[fatal],
        early=plain(edges.early[:, fatal]),
        effects=effects[-1],
        lift=plain(np.hstack([scores.weights[-1] * effects[-1], effects[:-1]])),
        first_window=float(bounds[1]) if bounds[1] <= _SHORT_WINDOW else 0.0,
    )


@register_jitable
def new_deaths(conditions: int, stages: int) -> Deaths:
    return Deaths(zeros(conditions), zero_rows(stages, conditions), zero_rows(stages, conditions), zeros(1))


@subroutine
def weigh_deaths(
    terms: DeathTerms,
    step: Step,
    free: Vectors,
    moments: Moments,
    rates: Rates,
    deaths: Deaths,
) -> None:
    """Fill `fatality` and `hardy`.

    Futures differ in their rate of death. Where a condition multiplies that rate, the frailest of its holders die
    first, and as with a gamma frailty the rate of the rest is divided by 1 + variance × the excess hazard so far.
    """
    scores, death, fatality = len(terms.effects), len(free), deaths.fatality
    inputs, lifts = moments.work[0], moments.work[1]
    for score in range(scores):
        inputs[score] = moments.lift_terms[score]
        inputs[scores + score] = dot(terms.effects, moments.damped_covariance[score])
    multiply(terms.lift, inputs, lifts)
    for condition in range(death):
        lift = exp(lifts[condition]) * deaths.company[0]
        for stage in range(len(fatality)):
            fatality[stage, condition] = lift * rates.lifts[stage, death]

    by_parents = share = same_for_all(0.0)
    for place in range(len(terms.edges)):
        without, excess = free[terms.parent[place]], step.ratios[terms.edges[place]] - 1.0
        slope = excess / (1.0 + (1.0 - without) * excess)
        lifts[place] = without * (1.0 - without) * slope * slope
        by_parents, share = by_parents + lifts[place], share + (1.0 - without) * slope
    variance = _OF_SCORES * dot(terms.effects, inputs[scores:]) + _OF_PARENTS * by_parents
    variance += _OF_BOTH * share * (deaths.company[0] - 1.0)
    for place in range(len(terms.edges)):
        parent, so_far = terms.parent[place], same_for_all(0.0)
        exposure = max(variance - _OF_PARENTS * lifts[place], 0.0) * rates.current[death] * deaths.spared[parent]
        for stage in range(len(fatality)):
            ratio = step.ratios[terms.edges[place]] * terms.early[stage, place]
            selection = exposure * fatality[stage, parent] * (ratio - 1.0) * step.lengths[stage]
            hardy = 1.0 / max(1.0 + so_far + _OF_THIS_STAGE * selection, 0.5)
            deaths.hardy[stage, parent] = min(1.0 + _IN_THE_RATE * (hardy - 1.0), _MOST_COUNTED * hardy)
            fatality[stage, parent] *= ratio * hardy
            so_far += selection


@subroutine
def allow_for_company(terms: DeathTerms, gains: Vectors, together: Vector, chances: Chances, deaths: Deaths) -> None:
    """Renew `company`, and fill `spared`. Those with a new condition have a share `together` more of the others."""
    free, stock, fatality = chances.free, chances.stock, deaths.fatality
    total = same_for_all(0.0)
    for edge in terms.edges:
        total += gains[edge] / (1.0 + gains[edge])
    company = 1.0 + _OF_COMPANY * together * max(total, 0.0)
    change, deaths.company[0] = company / deaths.company[0], company
    for condition in range(len(free)):
        of_all = free[condition] + TINY
        for stage in range(len(stock)):
            fatality[stage, condition] *= change
            of_all += stock[stage, condition] * fatality[stage, condition]
        deaths.spared[condition] = 1.0 / of_all
