"""Which of two things comes first, beside what would be seen if they were unrelated."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr
from scipy.stats import false_discovery_control

from multimorbid.clusters.links.permutation import MATCHES, OrderCounts
from multimorbid.confidence import Z_95

_NEWTON_STEPS = 8  # The prior makes the problem strongly convex, so a few steps settle it.


def order_columns(counts: OrderCounts, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
    """For these pairs, the people in each order, the lead under the null, and how many people that null is worth."""
    expected, worth = (each[first, second] for each in _permuted_lead(counts))
    before, after = counts.before[first, second], counts.before[second, first]
    compared_before = counts.compared[first, second] / MATCHES
    people, compared = before + after, compared_before + counts.compared[second, first] / MATCHES
    with np.errstate(divide="ignore", invalid="ignore"):
        # The null knows only of ages at which a match was observed too, so the other ages must not count against it.
        expected = expected + np.nan_to_num(before / people - compared_before / compared)
        worth = np.nan_to_num(1 / (1 / worth + 1 / compared - 1 / people))
    expected = np.where(people > 0, expected.clip(0, 1), np.nan)
    return {"before": before, "after": after, "lead_expected": expected, "null_people": worth}


def lead_columns(table: pd.DataFrame, negligible: float) -> dict[str, np.ndarray]:
    """From `order_columns`: the share `before`, with Wilson's interval and a test.

    The test is that the odds of coming first are over `negligible` times both even odds and those under the null.
    """
    before, after, expected, null = table[["before", "after", "lead_expected", "null_people"]].to_numpy(float).T
    people = np.where(before + after > 0, before + after, np.nan)
    lead = before / people
    centre, spread = before + Z_95**2 / 2, Z_95 * np.sqrt(before * after / people + Z_95**2 / 4)
    low, high = ((centre + sign * spread) / (people + Z_95**2) for sign in (-1, 1))

    even, chance = (negligible * share / (1 + (negligible - 1) * share) for share in (0.5, expected))
    corrected, pooled = (before - 0.5) / people, (before + chance * null + 0.5) / (people + null + 1)
    above_half = (corrected - even) * np.sqrt(people / (even * (1 - even)))
    above_null = (corrected - chance) * np.sqrt(people * null / (people + null) / (pooled * (1 - pooled)))
    return {
        "lead": lead,
        "lead_low": np.minimum(low.clip(0), lead),
        "lead_high": np.maximum(high.clip(max=1), lead),
        # Doubled, since the counts chose the direction.
        "direction_q_value": false_discovery_rates(2 * ndtr(-np.minimum(above_half, above_null))),
    }


def false_discovery_rates(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's q-values, where a NaN is no test."""
    rates, tested = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    rates[tested] = false_discovery_control(p_values[tested].clip(max=1))
    return rates


def _permuted_lead(counts: OrderCounts) -> tuple[np.ndarray, np.ndarray]:
    """Things × things: the share in which the row's comes first by chance, and the binomial count as precise as that.

    Two rare things seldom meet by chance, however often they really meet. Such a pair makes up the shortfall from how
    early each comes against all other things, as far as that predicts the other pairs (a beta-binomial by moments).
    """
    wins = counts.permuted * (1 - np.eye(len(counts.permuted)))
    meetings = wins + wins.T
    predicted = _bradley_terry(wins)
    met = np.triu(meetings) > 0
    pearson = ((wins - meetings * predicted)[met] ** 2 / (meetings * predicted * (1 - predicted))[met]).sum()
    freedom = max(met.sum() - (meetings.any(axis=1).sum() - 1), 0)
    misfit = max(pearson - freedom, 0) / max(meetings[met].sum(), 1)
    elsewhere = meetings.sum(axis=1, keepdims=True) - meetings + 1
    shortfall = np.maximum(counts.compared + counts.compared.T - meetings, 1)
    borrowed = np.minimum(shortfall, 1 / (misfit + 1 / elsewhere + 1 / elsewhere.T))
    return (wins + borrowed * predicted) / (meetings + borrowed), meetings + borrowed


def _bradley_terry(wins: np.ndarray) -> np.ndarray:
    """The chance that the row's thing comes first, from one number for each, whose normal prior keeps it finite."""
    meetings, earliness = wins + wins.T, np.zeros(len(wins))
    for _ in range(_NEWTON_STEPS):
        chance = expit(earliness[:, None] - earliness)
        weights = meetings * chance * (1 - chance)
        gradient = (wins - meetings * chance).sum(axis=1) - earliness
        earliness += np.linalg.solve(np.diag(weights.sum(axis=1) + 1) - weights, gradient)
    return expit(earliness[:, None] - earliness).clip(1e-9, 1 - 1e-9)
