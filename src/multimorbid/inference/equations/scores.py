"""The joint distribution of the scores over a person's possible futures.

What new conditions add to any score is made up of a few *tallies*: their lasting weights in each score, their number,
and their number in each window. The tallies vary by chance, and by *clumping*, as each onset raises the rates of
others. From their moments, `counts.py` finds the mean of exp(power × damped count) for each score, and how it responds
to each tally. These are then taken as jointly log-normal, which is exact for an outcome whose coefficient is the power.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from multimorbid.compute.vectors import Vector, Vectors, inlined, log, same_for_all, subroutine
from multimorbid.inference.equations._vectors import clip, dot, exponentiate, multiply, zero_rows, zeros
from multimorbid.inference.equations.state import Chances
from multimorbid.inference.wiring import plain

_GENERATIONS = 3  # Of onsets that bring on onsets within one step.
_FEW = 1e-4  # A number of onsets too small to matter, which keeps a ratio of two such clear of rounding.
# A score's power is the conditions' mean coefficient if they agree on its sign, and it is not so near 0 that the power
# would be lost to rounding. Otherwise it is 1.
_AGREED, _LEAST_POWER = 2.0, 0.1
_POOLED = (
    0.1  # Few onsets may be long-standing yet, so in finding their clumping this share of all are pooled with them.
)
_ONE_SIGNED = 0.98  # A count is taken as never negative if this share of its weights' total size is positive.


class ScoreTerms(NamedTuple):
    weights: np.ndarray
    """Stages × conditions × scores."""
    effects: np.ndarray
    """Outcomes × scores."""
    variance: np.ndarray
    """Outcomes × pairs of scores: from their covariances to the variance of each log rate."""
    power: np.ndarray
    typical_weight: np.ndarray
    is_positive: np.ndarray
    makeup: np.ndarray
    """Scores × tallies."""
    tallied: np.ndarray
    """Lasting tallies × conditions. The last row is of ones, for the number of new conditions."""
    summed: np.ndarray
    """Rows × conditions: each score's lasting weights to the powers 1 to 4, and then its coefficients."""
    summed_means: np.ndarray
    products: np.ndarray
    """Of each pair of lasting tallies."""
    responding: np.ndarray
    """Each lasting tally's weights times each score's coefficients."""
    lags: np.ndarray
    """See `_lags`."""


class Moments(NamedTuple):
    """At the middle of a step."""

    at_start: Vectors
    """The tallies' means at its start."""
    mean: Vectors
    chance: Vectors
    clumping: Vectors
    clumped: Vectors
    """Of the tallies: their covariance by chance, by this step's clumping, and by that of earlier steps."""
    covariance: Vectors
    """The sum of those."""
    sums: Vectors
    """`ScoreTerms.summed`, over the new conditions."""
    sensitivity: Vectors
    """Tallies × scores: what a unit more of a damped count adds to a tally, through the onsets of this step."""
    feedback: Vectors
    """Tallies × tallies: the same for a unit more of a tally."""
    centre: Vectors
    last_centre: Vectors
    """What the rates were last averaged with."""
    response: Vectors
    """Scores × tallies: what a unit more of a tally adds to a damped count, in the scale of the power."""
    damped_covariance: Vectors
    lift_terms: Vectors
    """What a unit of lasting weight adds to each damped count, and then the covariance of each pair."""
    work: Vectors
    """Rows that any subroutine may overwrite."""


def score_terms(weights: np.ndarray, effects: np.ndarray, bounds: np.ndarray) -> ScoreTerms:
    lasting, of_onsets = weights[-1].T, effects[:-1].T
    lasts, usual = lasting.any(axis=1), of_onsets.mean(axis=1)
    tallied = np.vstack([lasting[lasts], np.ones(lasting.shape[1])])
    by_window = (weights[:-1] - weights[-1]).mean(axis=1).T
    one, other = np.tril_indices(len(tallied))
    sizes, summed = np.abs(lasting) + 1e-3, np.vstack([lasting, lasting**2, lasting**3, lasting**4, of_onsets])
    return ScoreTerms(
        weights=plain(weights),
        effects=plain(effects),
        variance=on_pairs(effects, effects),
        power=plain(np.where(np.abs(usual) > np.maximum(_AGREED * of_onsets.std(axis=1), _LEAST_POWER), usual, 1)),
        typical_weight=plain(np.where(lasts, (sizes**3).sum(axis=1) / (sizes**2).sum(axis=1), 1)),
        is_positive=weights.clip(0).sum(axis=(0, 1)) > _ONE_SIGNED * np.abs(weights).sum(axis=(0, 1)),
        makeup=plain(np.hstack([np.eye(len(lasts))[:, lasts], np.zeros((len(lasts), 1)), by_window])),
        tallied=plain(tallied),
        summed=plain(summed),
        summed_means=plain(summed.mean(axis=1)),
        products=plain(tallied[one] * tallied[other]),
        responding=plain((tallied[:, None] * of_onsets).reshape(-1, lasting.shape[1])),
        lags=_lags(bounds[:-2], bounds[1:-1]),
    )


def on_pairs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The rows that give leftᵀ V right, for rows of each, when applied to the lower triangle of a symmetric V."""
    one, other = np.tril_indices(left.shape[1])
    return plain((left[:, one] * right[:, other] + left[:, other] * right[:, one]) / (1 + (one == other)))


def _lags(begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """For an onset now in window a and one in c, a × b × c has the chance that the first came while the second was in
    b. A further b has the chance that the first is the later, which is taken off the chance where b is c.
    """
    years = np.concatenate([[0], begins, ends])[:, None, None]
    areas = [np.maximum(c - a[:, None] - years, 0) ** 2 / 2 for c in (ends, begins) for a in (begins, ends)]
    beyond = (areas[0] - areas[1] - areas[2] + areas[3]) / np.outer(ends - begins, ends - begins)
    within, later = (beyond[1 : 1 + len(ends)] - beyond[1 + len(ends) :]).swapaxes(0, 1), beyond[0][:, None]
    return plain(np.concatenate([within - later * np.eye(len(ends)), later], axis=1))


@register_jitable
def new_moments(terms: ScoreTerms) -> Moments:
    scores, tallies = terms.makeup.shape
    longest = max(len(terms.effects), tallies * tallies, tallies * scores, 6)  # Quadrature takes 6 points.
    return Moments(
        zeros(tallies),
        zeros(tallies),
        zero_rows(tallies, tallies),
        zero_rows(tallies, tallies),
        zero_rows(tallies, tallies),
        zero_rows(tallies, tallies),
        zeros(5 * scores),
        zero_rows(tallies, scores),
        zero_rows(tallies, tallies),
        zeros(scores),
        zeros(scores),
        zero_rows(scores, tallies),
        zero_rows(scores, scores),
        zeros(scores + terms.variance.shape[1]),
        zero_rows(max(tallies, 8), longest),
    )


@subroutine
def _tally_means(terms: ScoreTerms, chances: Chances, gained: Vectors, mean: Vectors) -> None:
    """`gained` is left with the chance of each new condition."""
    lasting, conditions = terms.tallied.shape
    for condition in range(conditions):
        gained[condition] = 1.0 - chances.free[condition]
    multiply(terms.tallied, gained, mean)
    for window in range(len(mean) - lasting):
        mean[lasting + window] = dot(terms.tallied[lasting - 1], chances.stock[window])


@subroutine
def tally(terms: ScoreTerms, chances: Chances, newest: Vectors, moments: Moments) -> None:
    """All that needs a sum over the conditions. `newest` has the chances of this step's own onsets."""
    (lasting, conditions), (scores, tallies) = terms.tallied.shape, terms.makeup.shape
    free, stock, chance = chances.free, chances.stock, moments.chance
    each, sums = moments.work[0], moments.work[1]
    _tally_means(terms, chances, each, moments.mean)
    multiply(terms.summed, each, moments.sums)
    for condition in range(conditions):
        each[condition] *= free[condition]
    multiply(terms.products, each, sums)
    for one in range(lasting):
        for other in range(one + 1):
            chance[one, other] = chance[other, one] = sums[one * (one + 1) // 2 + other]
    multiply(terms.responding, newest, sums)
    for one in range(lasting):
        for score in range(scores):
            moments.sensitivity[one, score] = sums[one * scores + score]

    for one in range(lasting, tallies):
        in_window = stock[one - lasting]
        multiply(terms.summed[4 * scores :], in_window, moments.sensitivity[one])
        for condition in range(conditions):
            each[condition] = in_window[condition] * free[condition]
        multiply(terms.tallied, each, chance[one])
        for other in range(lasting, one + 1):
            chance[one, other] = -dot(in_window, stock[other - lasting])
        chance[one, one] += moments.mean[one]
        for other in range(one):
            chance[other, one] = chance[one, other]
    for one in range(tallies):
        for other in range(tallies):
            moments.covariance[one, other] = chance[one, other] + moments.clumped[one, other]


@subroutine
def add_clumping(terms: ScoreTerms, moments: Moments) -> None:
    """The covariance from pairs of onsets, of which the later was made likelier by what went with the earlier."""
    lasting, (scores, tallies) = len(terms.tallied), terms.makeup.shape
    feedback, chance, covariance, pairs = moments.feedback, moments.chance, moments.covariance, moments.work
    windows = tallies - lasting
    for one in range(tallies):
        for other in range(tallies):
            total = same_for_all(0.0)
            for score in range(scores):
                total += moments.sensitivity[one, score] * moments.response[score, other]
            feedback[one, other] = total
    for _ in range(_GENERATIONS):
        for later in range(tallies):
            for earlier in range(tallies):
                pairs[later, earlier] = dot(feedback[later], covariance[earlier])
        for c in range(windows):
            earlier = lasting + c
            for one in range(lasting):
                pairs[one, earlier] = same_for_all(0.0)
            for a in range(windows):
                # What the earlier did to the later depends on the window that it was in then, and not on that of now.
                later = lasting + a
                ordered = pairs[later, earlier] * terms.lags[a, windows, c]
                for b in range(windows):
                    ordered += feedback[later, lasting + b] * terms.lags[a, b, c] * chance[earlier, earlier]
                pairs[later, earlier] = ordered
                for one in range(lasting):  # A recent onset counts in the lasting tallies too.
                    pairs[one, earlier] += ordered * chance[one, later] / (chance[later, later] + 1e-9)
        for one in range(tallies):
            for other in range(tallies):
                moments.clumping[one, other] = clumping = pairs[one, other] + pairs[other, one]
                covariance[one, other] = chance[one, other] + moments.clumped[one, other] + clumping


@subroutine
def end_step(terms: ScoreTerms, chances: Chances, newest: Vectors, moments: Moments) -> None:
    """Carry the means and the clumping to the end of the step.

    Deaths thin the onsets, and the pairs of them by more: those in clumps are the most ill. Against sampling, each
    onset of a pair is lost at about twice the usual rate.
    """
    lasting, clumped = len(terms.tallied), moments.clumped
    had = moments.at_start[lasting - 1]
    _tally_means(terms, chances, moments.work[0], moments.at_start)
    older = moments.at_start[lasting - 1] - dot(terms.tallied[lasting - 1], newest)
    kept = clip((older + 10 * _FEW) / (had + 10 * _FEW), 0.0, 1.0)
    kept *= kept
    for one in range(lasting):
        for other in range(lasting):
            clumped[one, other] = (clumped[one, other] * kept + 2.0 * moments.clumping[one, other]) * kept


@inlined
def through_power(change: Vector, power: float) -> Vector:
    """From a relative change in exp(power × damped count), divided by the power, to the change in the damped count."""
    return log(max(1.0 + power * change, 0.2)) / power  # Linear responses are trusted only so far towards 0.


@inlined
def mean_weight(terms: ScoreTerms, moments: Moments, row: int) -> Vector:
    """Of a row of `summed`, over a person's new conditions. Before there are any it is over all."""
    return (moments.sums[row] + _FEW * terms.summed_means[row]) / (moments.mean[len(terms.tallied) - 1] + _FEW)


@subroutine
def relative_clumping(terms: ScoreTerms, moments: Moments) -> Vector:
    """By what share those who have one new condition have more of the others."""
    number = len(terms.tallied) - 1
    clumping = moments.clumped[number, number] + moments.clumping[number, number]
    return min(max(clumping / (moments.mean[number] * moments.mean[number] + _FEW * _FEW), 0.0), 1.0)


@subroutine
def find_lifts(terms: ScoreTerms, moments: Moments, lifts: Vectors) -> None:
    """Fill the covariance of the damped counts, the `lift_terms`, and `lifts` with what those terms leave out.

    Those with an onset in some stage have its weights, and the other onsets that clump with it. That is the mean lift.
    Each condition's differs from it as its weights and coefficients differ from the mean.
    """
    number, (scores, tallies) = len(terms.tallied) - 1, terms.makeup.shape
    response, damped, power = moments.response, moments.damped_covariance, terms.power
    row, counted, excess = moments.work[0], moments.work[1], moments.work[2]
    for one in range(scores):
        for each in range(tallies):
            row[each] = dot(response[one], moments.covariance[each])
        for other in range(one + 1):
            pair = through_power(dot(response[other], row), power[one] * power[other])
            damped[one, other] = damped[other, one] = moments.lift_terms[scores + one * (one + 1) // 2 + other] = pair
    for score in range(scores):
        row[score] = mean_weight(terms, moments, 4 * scores + score)
    for score in range(scores):
        slope, weight = dot(terms.makeup[score, :number], response[score]), terms.typical_weight[score]
        moments.lift_terms[score] = through_power(slope * weight, power[score]) / weight
        counted[score] = mean_weight(terms, moments, score) * moments.lift_terms[score] + dot(damped[score], row)
    for stage in range(len(lifts)):
        own, in_stage = number + 1 + stage, moments.mean[number]
        for each in range(tallies):
            row[each] = moments.clumped[number, each] + moments.clumping[number, each]
        for window in range(number + 1, tallies):
            in_stage -= moments.mean[window]
            for each in range(tallies):
                row[each] -= moments.clumping[window, each]
        for each in range(tallies):
            if own < tallies:
                row[each] = moments.clumping[own, each] / (moments.mean[own] + _FEW)
            else:
                of_all = moments.clumped[number, each] + moments.clumping[number, each]
                row[each] = (row[each] + _POOLED * of_all) / (in_stage + _POOLED * moments.mean[number] + _FEW)
        for score in range(scores):
            change = dot(terms.makeup[score, :number], response[score]) * mean_weight(terms, moments, score)
            change += dot(response[score], row)
            if own < tallies:
                change += response[score, own]
            excess[score] = through_power(change, power[score]) - counted[score]
        multiply(terms.effects, excess, lifts[stage])
        exponentiate(lifts[stage])
