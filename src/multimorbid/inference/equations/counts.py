"""The mean of exp(power × damped count) for each score, by quadrature: a few points that match the count's moments."""

from multimorbid.compute.vectors import Vector, Vectors, exp, inlined, log, same_for_all, sqrt, subroutine
from multimorbid.inference.equations._vectors import dot
from multimorbid.inference.equations.scores import Moments, ScoreTerms, mean_weight

_LEAST_VARIANCE = 1e-4  # Keeps a slope between two points clear of rounding.
_LEAST_MEAN = 1e-6


@subroutine
def average_counts(terms: ScoreTerms, held: Vectors, moments: Moments) -> None:
    """Fill `centre` with the logarithm of each mean, over its power, and `response` with its slope on each tally."""
    number, (scores, tallies) = len(terms.tallied) - 1, terms.makeup.shape
    points, weights, response = moments.work[0], moments.work[1], moments.response
    for score in range(scores):
        makeup, power, typical = terms.makeup[score], terms.power[score], terms.typical_weight[score]
        lasting = mean_weight(terms, moments, score)
        count = _new_points(terms, moments, score, lasting, points, weights)
        # What people started with changes over the step, as it passes through its windows.
        variance = max(held[1, score], 0.0) + _LEAST_MEAN
        low, high, share = _two_points(held[0, score], variance, held[2, score] / variance)
        for point in range(count):
            points[count + point], weights[count + point] = points[point] + high, weights[point] * share
            points[point], weights[point] = points[point] + low, weights[point] * (1.0 - share)
        nodes = points[: 2 * count]

        mean = _mean_at(nodes, weights, same_for_all(0.0), power)
        moments.centre[score] = log(mean) / power
        if not terms.summed_means[scores + score]:  # It has no lasting weights.
            slope = same_for_all(0.0)
        elif terms.is_positive[score]:
            slope = (_mean_at(nodes, weights, same_for_all(typical), power) / mean - 1.0) / (power * typical)
        else:
            width = points[1] - points[0]
            ends = _raised(held[0, score] + points[1] - low, power) - _raised(held[0, score] + points[0] - low, power)
            slope = ends / (width * mean * power)
        for each in range(tallies):
            response[score, each] = slope * makeup[each]
            if each > number and makeup[each]:
                with_one = _mean_at(nodes, weights, lasting + makeup[each], power)
                response[score, each] = (with_one / mean - 1.0) / power - slope * lasting


@subroutine
def _new_points(
    terms: ScoreTerms, moments: Moments, score: int, lasting: Vector, points: Vectors, weights: Vectors
) -> int:
    """For what new conditions add to a count. Returns how many points there are.

    Beyond its variance, that count is taken as a negative binomial number of onsets with their weights.
    """
    number, (scores, tallies), makeup = len(terms.tallied) - 1, terms.makeup.shape, terms.makeup[score]
    mean, variance = dot(makeup, moments.mean), same_for_all(0.0)
    for each in range(tallies):
        variance += makeup[each] * dot(makeup, moments.covariance[each])
    squares, cubes, fourths = (
        moments.sums[scores + score],
        moments.sums[2 * scores + score],
        moments.sums[3 * scores + score],
    )
    for window in range(number + 1, tallies):
        weight, onsets = lasting + makeup[window], moments.mean[window]
        square, was = weight * weight, lasting * lasting
        squares += onsets * (square - was)
        cubes += onsets * (square * weight - was * lasting)
        fourths += onsets * (square * square - was * was)
    if not terms.is_positive[score]:
        variance, squares = abs(variance) + _LEAST_VARIANCE, abs(squares) + _LEAST_VARIANCE
        points[0], points[1], weights[1] = _two_points(
            mean, variance, cubes / squares * (2.0 * variance / squares - 1.0)
        )
        weights[0] = 1.0 - weights[1]
        return 2

    # The damping bends most near 0, where many futures stay, so one point is there (Gauss-Radau). The others match
    # the first three moments of the count weighted by its size.
    mean = max(mean, _LEAST_MEAN)
    squares, cubes, fourths = squares / mean, cubes / mean, fourths / mean
    by_two = max((variance / mean - squares) / mean + 1.0, 0.0)
    by_three = by_two * max(2.0 * by_two - 1.0, 0.0)
    by_four = by_three * max(3.0 * by_two - 2.0, 0.0)
    first = squares + by_two * mean
    second = cubes + mean * (3.0 * by_two * squares + by_three * mean)
    third = fourths + mean * (
        by_two * (4.0 * cubes + 3.0 * squares * squares) + mean * (6.0 * by_three * squares + by_four * mean)
    )
    spread = max(second - first * first, _LEAST_VARIANCE * (1.0 + second))
    low, high, share = _two_points(first, spread, (third - first * (3.0 * second - 2.0 * first * first)) / spread)
    points[0], points[1], points[2] = same_for_all(0.0), max(low, 0.1 * first + _LEAST_MEAN), max(high, _LEAST_MEAN)
    weights[1], weights[2] = mean * (1.0 - share) / points[1], mean * share / points[2]
    weights[0] = 1.0 - weights[1] - weights[2]
    return 3


@inlined
def _two_points(mean: Vector, variance: Vector, skew: Vector) -> tuple[Vector, Vector, Vector]:
    """The lower, the higher and its weight. `skew` is the third central moment over the variance."""
    half = sqrt(skew * skew * 0.25 + variance)
    below = half - skew * 0.5
    return mean - below, mean - below + 2.0 * half, below / (2.0 * half)


@inlined
def _raised(count: Vector, power: float) -> Vector:
    """exp(`power` × `network.terms.damped`)."""
    value = (1.0 + max(count, 0.0)) / (1.0 - min(count, 0.0))
    return value if power == 1 else exp(power * log(value))


@subroutine
def _mean_at(points: Vectors, weights: Vectors, more: Vector, power: float) -> Vector:
    total = same_for_all(0.0)
    for point in range(len(points)):
        total += weights[point] * _raised(points[point] + more, power)
    return total
