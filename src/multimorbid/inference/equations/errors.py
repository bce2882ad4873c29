"""The equations' own estimate of their errors: a part of each correction that they make, and the terms left out.

The parts were set against sampling in written and fitted networks, and the tests check them on others.
"""

from multimorbid.compute.vectors import Vector, Vectors, same_for_all, subroutine
from multimorbid.inference.equations._vectors import dot
from multimorbid.inference.equations.scores import Moments, ScoreTerms
from multimorbid.inference.equations.state import Rates, Totals

_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 0.03, 0.0005
"""A risk is accurate enough within this share of itself, or this much."""

# The share of each correction that is taken to be left as error. They decide who is solved again or sampled.
_AT_LEAST = 0.001
_OF_EDGES, _OF_LOOPS, _OF_CORRECTION = 0.015, 0.5, 0.2
_OF_VARIANCE, _OF_VARIANCE_CUBED = 0.005, 0.06
_OF_RUNAWAY = 5.0
_OF_INDIRECT_DEATHS = 0.2  # The onsets that a condition leads to may be fatal too.
_DEATHS_PART = 0.05  # Death counts as at least this share of the outcomes, since it matters most.


@subroutine
def runaway(terms: ScoreTerms, moments: Moments, alive: Vector) -> Vector:
    """The likely share of risk that is missed where a few futures pile up onsets, as a few moments cannot show.

    That takes rates that vary much and owe much to new conditions, in people who live to get them.
    """
    scores, lasting = len(terms.power), len(terms.tallied)
    usual = terms.summed_means[4 * scores :]
    variance = owed = same_for_all(0.0)
    for score in range(scores):
        variance += usual[score] * dot(usual, moments.damped_covariance[score])
        owed += usual[score] * dot(moments.mean[:lasting], moments.response[score])
    share = variance * owed * alive
    return _OF_RUNAWAY * share * share


@subroutine
def add_errors(gained: Vectors, rise: Vectors, rates: Rates, deaths: Vector, for_all: Vector, error: Vectors) -> None:
    """Of the risks `gained` in a step.

    The midpoint rule leaves out a log rate's `rise` with age, its growth as conditions gather, and the step's hazard of
    `deaths`, taken two at a time.
    """
    for outcome in range(len(gained)):
        variance, slope, growth = rates.variance[outcome], abs(rise[outcome]), abs(rates.growth[outcome])
        share = for_all + _AT_LEAST + _OF_EDGES * abs(rates.by_edges[outcome]) + _OF_LOOPS * rates.by_loops[outcome]
        share += variance * (_OF_VARIANCE + _OF_VARIANCE_CUBED * variance * variance)
        share += _OF_CORRECTION * abs(rates.correction[outcome]) + ((slope + growth) * deaths + slope * growth) * (
            1 / 96
        )
        error[outcome] += gained[outcome] * min(share, 1.0)


@subroutine
def judge(totals: Totals, free: Vectors, alive: Vector, through_edges: Vector, answers: Vectors) -> Vector:
    """Fill the first three rows of `answers` with present, ever and error.

    Returns the mean fourth power of the errors over the tolerance, which a few large errors lead.
    """
    death, powers = len(free), same_for_all(0.0)
    for outcome in range(death + 1):
        ever, error, held = min(totals.ever[outcome], 1.0), totals.error[outcome], totals.held[outcome]
        present, weight = ever, max(1.0, (death + 1) * _DEATHS_PART)
        if outcome < death:
            present, weight = min(max(1.0 - free[outcome], 0.0) * alive, ever), 1.0
            error += (ever - present) * abs(through_edges) * _OF_INDIRECT_DEATHS
        ratio = error / max(ever * _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE)
        powers += weight * (ratio * ratio) * (ratio * ratio)
        answers[0, outcome], answers[1, outcome] = present + held * alive, ever + held
        answers[2, outcome] = min(error + held * totals.error[death], 1.0)
    return powers / (death + 1)
