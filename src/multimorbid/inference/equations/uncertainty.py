"""Standard errors of risks by the delta method, from those of each outcome's own rate and of the rate of death.

It leaves out what reaches a risk through the rates of other conditions, which is little where there are many.
"""

from typing import NamedTuple

import numpy as np

from multimorbid.compute.vectors import Vector, Vectors, log, same_for_all, sqrt, subroutine
from multimorbid.inference.equations._vectors import clip, multiply
from multimorbid.inference.equations.edges import EdgeTerms
from multimorbid.inference.equations.state import TINY, Chances, Step, Totals
from multimorbid.inference.wiring import Wiring, plain
from multimorbid.network import Network


class Uncertainty(NamedTuple):
    roots: np.ndarray
    """Outcomes × rows × columns would be mostly empty, so each outcome's square follows the last. It has a column for
    each of its coefficients, and its product with itself is their covariance."""
    first: np.ndarray
    edges: np.ndarray
    """The edges into each outcome, and where each outcome's begin."""
    of_fatality: np.ndarray
    """The variance of each condition's log ratio for death."""
    widest: int


def uncertainty_of(network: Network, wiring: Wiring, terms: EdgeTerms) -> Uncertainty:
    shared = network.baseline.coefficients.shape[1] + network.scores.coefficients.shape[1]
    width, edges = network.parents.coefficients.shape[1], np.lexsort((wiring.edges, wiring.column))
    first = np.searchsorted(wiring.column[edges], np.arange(len(wiring.columns) + 1))
    roots = [np.zeros((size, size), np.float32) for size in shared + width * np.diff(first)]
    for root, transition in zip(roots, wiring.columns, strict=True):
        known = network.uncertainty.get(transition, root)
        root[: len(known), : len(known)] = known.T
    of_fatality = np.zeros(len(network.conditions), np.float32)
    of_fatality[terms.parent[edges[first[-2] :]]] = np.square(roots[-1][:, shared::width]).sum(axis=0)
    # A network whose windows change no rate has only one stage in the equations.
    used = (np.arange(len(root)) - shared for root in roots)
    columns = terms.lasting.shape[1] + len(terms.early) - 1
    squares = [_square(root[:, (at < 0) | (at % width < columns)]) for root, at in zip(roots, used, strict=True)]
    flat = plain(np.concatenate([square.ravel() for square in squares]))
    return Uncertainty(flat, first, edges, of_fatality, max(map(len, squares)))


def _square(root: np.ndarray) -> np.ndarray:
    return root if root.shape[0] == root.shape[1] else np.linalg.qr(root).R


@subroutine
def add_spread(
    terms: Uncertainty,
    edges: EdgeTerms,
    step: Step,
    columns: tuple[Vectors, Vectors, Vectors],
    chances: Chances,
    gained: Vectors,
    spread: Vectors,
    work: Vectors,
) -> None:
    """Add the risks `gained` in a step, times the standard errors of their log rates.

    `columns` has the baseline's, the damped counts and the modifiers. An edge's coefficients count by the share of its
    child's rate that comes from those who have its parent.
    """
    baseline, counts, modifiers = columns
    slopes, parts, stock, done = work[0], work[1], chances.stock, 0
    for column in range(len(baseline)):
        slopes[column] = baseline[column]
    for score in range(len(counts)):
        slopes[len(baseline) + score] = counts[score]
    for outcome in range(len(gained)):
        size = len(baseline) + len(counts)
        for edge in terms.edges[terms.first[outcome] : terms.first[outcome + 1]]:
            parent, total = edges.parent[edge], same_for_all(0.0)
            for stage in range(len(stock)):
                total += stock[stage, parent] * edges.early[stage, edge]
            scale = step.ratios[edge] / (chances.free[parent] + total * step.ratios[edge] + TINY)
            for column in range(len(modifiers)):
                slopes[size + column] = total * scale * modifiers[column]
            size += len(modifiers)
            for window in range(len(stock) - 1):
                slopes[size + window] = stock[window, parent] * edges.early[window, edge] * scale
            size += len(stock) - 1
        multiply(terms.roots[done : done + size * size].reshape((size, size)), slopes, parts)
        variance = same_for_all(0.0)
        for row in range(size):
            variance += parts[row] * parts[row]
        spread[outcome] += gained[outcome] * sqrt(variance)
        done += size * size


@subroutine
def errors_of_log_odds(terms: Uncertainty, totals: Totals, alive: Vector, answers: Vectors) -> None:
    """Fill the last two rows of `answers`, for the `present` and `ever` in its first two."""
    death = len(terms.of_fatality)
    dead, hazard = clip(totals.ever[death], TINY, 1.0), max(-log(alive + TINY), totals.ever[death])
    of_death = totals.spread[death] / dead
    answers[3, death] = answers[4, death] = of_living = of_death * hazard / dead
    for condition in range(death):
        ever, held = clip(totals.ever[condition], TINY, 1.0), totals.held[condition]
        own = totals.spread[condition] / ever
        # A new condition comes on average half way, so half the hazard of death precedes it.
        before, after = of_death * hazard * 0.5, log(ever / clip(answers[0, condition], TINY, ever))
        with_it = before + of_death * after
        # From the log of a cumulative hazard to the log odds, to second order.
        to_odds = 1.0 + ever * (0.5 + ever)
        of_present = sqrt(own * own + with_it * with_it + after * after * terms.of_fatality[condition]) * to_odds
        answers[3, condition] = held * of_living + (1.0 - held) * of_present
        answers[4, condition] = sqrt(own * own + before * before) * to_odds
