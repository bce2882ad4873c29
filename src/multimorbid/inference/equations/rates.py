"""The mean rates over a step: a guess, the average over the futures that it implies, and a correction for its error."""

import numpy as np

from multimorbid.compute.vectors import Vector, Vectors, exp, same_for_all, sqrt, subroutine
from multimorbid.inference._rates import rate_from
from multimorbid.inference.equations._vectors import clip, decay, dot, multiply
from multimorbid.inference.equations.chances import mean_share
from multimorbid.inference.equations.scores import Moments, ScoreTerms, through_power
from multimorbid.inference.equations.state import TINY, Rates, Step

_ECHOES = 4  # How often a surprise in the onsets is fed back on itself.
# The corrections are first-order, so they are held where such a series would diverge, or make a rate negative.
_LOUDEST_ECHO, _LARGEST_FALL = 0.5, -0.9


@subroutine
def guess_rates(terms: ScoreTerms, step: Step, moments: Moments, can_begin: Vectors, rates: Rates) -> None:
    """As in the last step, but for age and the conditions that people started with."""
    change, moved = moments.work[0], moments.work[1]
    for score in range(len(moments.centre)):
        moved[score] = moments.centre[score] - moments.last_centre[score]
    multiply(terms.effects, moved, change)
    for outcome in range(len(can_begin)):
        rates.by_scores[outcome] += change[outcome]
        rate = rate_from(step.log_rates[outcome] + rates.by_scores[outcome]) * can_begin[outcome]
        rates.without_parents[outcome], rates.current[outcome] = rate, rate * rates.by_parents[outcome]


@subroutine
def average_over_scores(terms: ScoreTerms, moments: Moments, rates: Rates) -> None:
    means, scores = moments.work[0], len(terms.power)
    for score in range(scores):
        moments.last_centre[score] = moments.centre[score]
        means[score] = moments.centre[score] - terms.power[score] * moments.damped_covariance[score, score] * 0.5
    multiply(terms.effects, means, rates.by_scores)
    multiply(terms.variance, moments.lift_terms[scores:], rates.variance)
    for outcome in range(len(rates.variance)):
        rates.by_scores[outcome] += rates.variance[outcome] * 0.5


@subroutine
def correct_rates(
    terms: ScoreTerms,
    step: Step,
    number: int,
    bounds: np.ndarray,
    moments: Moments,
    newest: Vectors,
    rates: Rates,
) -> Vector:
    """Allow for the `newest` onsets, of this step, being more than was guessed, and fill `current` with the result.

    Returns the share of onsets that new parents led to.
    """
    (lasting, conditions), (scores, tallies) = terms.tallied.shape, terms.makeup.shape
    each, shift, small = moments.work[0], moments.work[1], moments.work[2:]
    surprise, echoed, change = small[0], small[1], small[2]
    shares, filling, damped = small[3], small[4], small[5]
    onsets, extra = same_for_all(TINY), same_for_all(0.0)
    for condition in range(conditions):
        rate = rate_from(step.log_rates[condition] + rates.by_scores[condition]) * rates.by_parents[condition]
        each[condition] = newest[condition] * rate / (rates.current[condition] + TINY)
        onsets, extra = onsets + newest[condition], extra + each[condition]
    growth, own_share = extra / onsets, onsets / max(moments.mean[lasting - 1], onsets)
    through_edges, usual_rise = dot(newest, rates.by_edges) / onsets, dot(newest, step.rise) / onsets
    echo = min(through_edges * own_share * growth, _LOUDEST_ECHO)

    # Onsets that feed on themselves come late in the step, so on average fewer have come than by its middle.
    gain = same_for_all(0.0)
    for one in range(tallies):
        filling[one] = same_for_all(1.0)
        if one < lasting:
            gain += moments.feedback[one, one]
        else:
            shares[one] = mean_share(step, number, one - lasting)
            # A window that is short beside the step fills at once, and then its tally grows no more.
            filling[one] = min(bounds[one - lasting + 1] / step.times[0], 1.0)
    early = 1.0 - clip(gain * growth + echo, -1.0, 1.0) / 3.0
    for condition in range(conditions):
        each[condition] = each[condition] * early - newest[condition]
    multiply(terms.tallied, each, surprise)
    growth *= early
    for turn in range(_ECHOES + 1):
        for one in range(lasting):
            echoed[one] = surprise[one] + growth * dot(moments.feedback[one], change) if turn else surprise[one]
        for one in range(tallies):
            change[one] = echoed[one] if one < lasting else echoed[lasting - 1] * shares[one]

    for score in range(scores):
        damped[score] = through_power(dot(moments.response[score], change), terms.power[score])
    multiply(terms.effects, damped, shift)
    for one in range(tallies):
        change[one] = 2.0 * filling[one] * (moments.mean[one] + change[one] - moments.at_start[one])
    for score in range(scores):
        damped[score] = dot(moments.response[score], change)
    multiply(terms.effects, damped, rates.growth)

    growth *= 1.0 + dot(newest, shift) / onsets
    more_parents = own_share * (growth - 1.0) / (1.0 - echo)
    for outcome in range(conditions + 1):
        more = max(rates.by_edges[outcome] * more_parents, _LARGEST_FALL)
        rates.by_parents[outcome] *= 1.0 + more
        rates.growth[outcome] += rates.by_edges[outcome] * 2.0 * own_share
        rates.correction[outcome] = shift[outcome] + more
        # A rate that rises with age faster than most meets more of the conditions that gather.
        rates.by_scores[outcome] += shift[outcome] + (step.rise[outcome] - usual_rise) * rates.growth[outcome] * (
            1 / 12
        )
        rates.current[outcome] = (
            rate_from(step.log_rates[outcome] + rates.by_scores[outcome]) * rates.by_parents[outcome]
        )
    return through_edges


@subroutine
def add_incidence(
    step: Step, rates: Rates, spared: Vectors, free: Vectors, alive: Vector, gained: Vectors, ever: Vectors
) -> None:
    """Fill `gained` with each outcome's cumulative incidence over the step, with death competing. Add it to `ever`.

    Deaths move the time at risk early, when each log rate is lower by a part of its rise over the step.
    """
    death, span = len(free), step.times[0]
    deaths, of_death = rates.current[death] * span, step.rise[death] + rates.growth[death]
    earlier = deaths / sqrt(144.0 + 4.0 * deaths * deaths)
    for condition in range(death):
        hazard = rates.current[condition] * span
        at_risk = decay(hazard + spared[condition] * deaths)[1]
        at_risk *= exp((of_death - step.rise[condition] - rates.growth[condition]) * earlier)
        gained[condition] = alive * free[condition] * min(hazard * at_risk, 1.0)
    # 1 − exp(−deaths), which would lose a small hazard to rounding. Each line doubles the time.
    dead = deaths * (1 / 16) * decay(deaths * (1 / 16))[1]
    for _ in range(4):
        dead *= 2.0 - dead
    gained[death] = alive * dead
    for outcome in range(death + 1):
        ever[outcome] += gained[outcome]
