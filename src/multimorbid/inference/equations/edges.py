"""What new parents do to the rates of their children. Each is averaged over almost on its own."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from multimorbid.compute.vectors import Vectors, exp, same_for_all, subroutine
from multimorbid.inference.equations._vectors import decay, fill, multiply
from multimorbid.inference.equations.scores import ScoreTerms, on_pairs
from multimorbid.inference.equations.state import TINY, Chances, Rates, Step
from multimorbid.inference.wiring import Wiring, plain

# The part of a child's onsets so far that a parent led to, as a share of its part now, if that grew steadily.
_SO_FAR = 0.5


class EdgeTerms(NamedTuple):
    """Edges are in order of parent."""

    first: np.ndarray
    parent: np.ndarray
    child: np.ndarray
    lasting: np.ndarray
    """Edges × modifier columns."""
    early: np.ndarray
    """Stages × edges: what the lasting ratio is multiplied by."""
    lift: np.ndarray
    own_lift: np.ndarray
    """From `Moments.lift_terms` to the log lift of each edge's child by its parent, and of each condition by itself."""
    opposite: np.ndarray
    """Each edge's reverse, or −1."""
    triangles: np.ndarray
    """For each a → b → c beside a → c, those three edges, in order of the second."""


def edge_terms(wiring: Wiring, stages: list[int], scores: ScoreTerms) -> EdgeTerms:
    effects, weights, outcomes = scores.effects, scores.weights[-1], len(scores.effects)
    parent, child = np.repeat(np.arange(outcomes - 1), np.diff(wiring.first)), wiring.column.astype(int)
    number = np.full((outcomes, outcomes), -1)
    number[parent, child] = edges = np.arange(len(parent))
    enters, leaves = (csr_array((np.ones(len(edges)), (edges, end)), (len(edges), outcomes)) for end in (child, parent))
    second, first = (leaves @ enters.T).nonzero()
    third = number[parent[first], child[second]]
    return EdgeTerms(
        first=plain(wiring.first, np.uint64),
        parent=plain(parent, np.uint64),
        child=plain(child, np.uint64),
        lasting=wiring.lasting,
        early=plain(np.exp(wiring.excess[stages])),
        lift=plain(np.hstack([effects[child] * weights[parent], on_pairs(effects[child], effects[parent])])),
        own_lift=plain(effects[:-1] * weights),
        opposite=number[child, parent],
        triangles=plain(np.column_stack([first, second, third])[third >= 0], np.uint64),
    )


@subroutine
def find_gains(
    terms: EdgeTerms, step: Step, chances: Chances, rates: Rates, lift_terms: Vectors, hardy: Vectors, gains: Vectors
) -> None:
    """Fill `gains` with the share by which each new parent raises its child's rate, among those still at risk of it.

    A parent counts for more where it also lifts the child's rate, and for less as its holders get the child and leave.
    The dead have left already, so for death it counts for less as those who remain are `hardy`.
    """
    free, stock, lifts, early = chances.free, chances.stock, rates.lifts, terms.early
    multiply(terms.lift, lift_terms, gains)
    for edge in range(len(gains)):
        gains[edge] = exp(gains[edge])
    for edge in range(len(gains)):
        parent, child = terms.parent[edge], terms.child[edge]
        lift, ratio, rate = gains[edge], step.ratios[edge], rates.without_parents[child]
        through, more, whole = same_for_all(1.0), same_for_all(0.0), free[parent] + TINY
        for stage in range(len(stock)):
            raised, effect = lift * lifts[stage, child], ratio * early[stage, edge]
            if child < len(free):
                left, mean = decay(rate * (raised * effect - 1.0) * step.lengths[stage])
                remaining, through = through * mean, through * left
            else:
                remaining = hardy[stage, parent]
            weight = stock[stage, parent] * raised * remaining
            more, whole = more + weight * (effect - 1.0), whole + weight
        gains[edge] = more / whole


@subroutine
def multiply_gains(terms: EdgeTerms, gains: Vectors, free: Vectors, rates: Rates) -> None:
    """Fill `by_parents` with what all the new parents multiply each rate by.

    Those at risk of a child have had none of the parent's onsets that the child itself brings on. And two parents come
    together if one leads to the other.
    """
    triangles, triangle = terms.triangles, 0
    fill(rates.by_parents, 1.0)
    fill(rates.by_loops, 0.0)
    for edge in range(len(gains)):
        child, more = terms.child[edge], same_for_all(1.0)
        if terms.opposite[edge] >= 0:
            more = 1.0 / (1.0 + _SO_FAR * gains[terms.opposite[edge]])
        while triangle < len(triangles) and triangles[triangle, 1] == edge:
            leading, beside = triangles[triangle, 0], triangles[triangle, 2]
            led, also, without = _SO_FAR * gains[leading], gains[beside], free[terms.parent[leading]]
            more += led * also * without / ((1.0 + led) * (1.0 + also) * (1.000001 - without))
            triangle += 1
        gain = gains[edge] * more
        factor = max(1.0 + gain, 1e-3)  # A correction must not make a rate negative.
        rates.by_parents[child] *= factor
        rates.by_loops[child] += abs(gain - gains[edge]) / factor
    for outcome in range(len(rates.by_edges)):
        rates.by_edges[outcome] = 1.0 - 1.0 / rates.by_parents[outcome]


@subroutine
def keep_to_the_free(
    terms: EdgeTerms, chances: Chances, lift_terms: Vectors, can_begin: Vectors, rates: Rates, work: Vectors
) -> None:
    """Only those without a condition can get it, and they are the less liable."""
    free, stock = chances.free, chances.stock
    multiply(terms.own_lift, lift_terms, work)
    for condition in range(len(free)):
        lifted = same_for_all(0.0)
        for stage in range(len(stock)):
            lifted += stock[stage, condition] * rates.lifts[stage, condition]
        of_all = free[condition] + TINY + lifted * exp(work[condition] + rates.variance[condition])
        rates.by_parents[condition] *= can_begin[condition] / of_all
    rates.by_parents[len(free)] *= can_begin[len(free)]
