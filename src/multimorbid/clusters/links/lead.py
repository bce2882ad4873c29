"""Which of two things comes first, beside what their ages alone predict."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from multimorbid.clusters.counts import blurred
from multimorbid.confidence import Z_95

_NEGLIGIBLE_LEAD = 0.02
"""What age predicts is itself about this far out, however many people there are."""


class Lead(NamedTuple):
    lead: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray
    """Of a lead this far above both one half and what age predicts. Doubled, as the counts chose the direction."""


def expected_lead(events: np.ndarray, afterwards: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Things × things: the share in whom the first would come first, if it changed no rate at any age and sex.

    It rests on the time really observed after each, since little can follow what ends in death.

    Args:
        events: Sexes × things × ages: the people in whom the thing happens at that age.
        afterwards: Sexes × things × ages: the years observed at that age in which a second event would follow it.
        spans: Sexes × ages × ages: people by their first and last year observed.
    """
    rates = events / np.maximum(years_between(spans.sum(axis=2), spans.sum(axis=1)), 1)[:, None]
    before = (afterwards @ rates.transpose(0, 2, 1)).sum(axis=0)
    return (before + 1e-12) / (before + before.T + 2e-12)


def years_between(began: np.ndarray, ended: np.ndarray) -> np.ndarray:
    """The years lived at each age, from the spells that begin and end in it, each halfway through."""
    return (began - ended).cumsum(axis=-1) - (began - ended) / 2


def order_of(before: np.ndarray, small_count: int) -> np.ndarray:
    """Things × things: above 0 where the first mostly comes first. 0 where that would tell the order in a few."""
    return np.where(before + before.T > small_count, before - before.T, 0)


def lead_of(before: np.ndarray, after: np.ndarray, expected: np.ndarray, small_count: int) -> Lead:
    """The share `before`, with Wilson's interval: each person counts once, so it is binomial. NaN if too few."""
    enough = before + after > small_count
    before, after = blurred(before, small_count), blurred(after, small_count)
    people = np.where(enough, before + after, np.nan)
    lead = before / people
    centre, spread = before + Z_95**2 / 2, Z_95 * np.sqrt(before * after / people + Z_95**2 / 4)
    bar = (np.maximum(expected, 0.5) + _NEGLIGIBLE_LEAD).clip(max=1 - 1e-9)
    p_value = 2 * ndtr((bar * people - before + 0.5) / np.sqrt(people * bar * (1 - bar)))
    low, high = ((centre + sign * spread) / (people + Z_95**2) for sign in (-1, 1))
    return Lead(lead, np.minimum(low.clip(0), lead), np.maximum(high.clip(max=1), lead), p_value)


def false_discovery_rates(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's q-values, where a NaN is no test."""
    rates, tested = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    rates[tested] = false_discovery_control(p_values[tested].clip(max=1))
    return rates
