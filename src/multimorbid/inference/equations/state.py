"""The arrays that the equations work in. Each element is a `Vector`, with a number for each person in a group."""

from typing import NamedTuple

from numba.extending import register_jitable

from multimorbid.compute.vectors import Vectors
from multimorbid.inference.equations._vectors import zero_rows, zeros

TINY = 1e-20
"""Added to a divisor that may be 0."""


class Step(NamedTuple):
    """What is known of a step before any new condition is allowed for."""

    times: Vectors
    """Its length, and the years to its middle."""
    log_rates: Vectors
    """From the baseline and the edges of the conditions that people started with."""
    rise: Vectors
    """How much each baseline log rate rises over the step."""
    ratios: Vectors
    """The lasting ratio of each edge."""
    held_counts: Vectors
    """3 × scores: the mean, variance and third central moment over the step of what people started with."""
    lengths: Vectors
    """The years of each stage that the earliest onsets have passed through, by about the middle of the step."""
    years_in: Vectors
    final_shares: Vectors
    """Steps so far × stages. For the onsets of each: their years in the stage during this step, and their share in it
    at the end."""


class Chances(NamedTuple):
    """Of new conditions, among the living, at one moment."""

    free: Vectors
    stock: Vectors
    """Stages × conditions."""
    onsets: Vectors
    onsets_past_first: Vectors
    """Steps so far × conditions: the weight of each step's onsets, while in the first window and after it."""


class Rates(NamedTuple):
    """For each outcome, over a step."""

    by_scores: Vectors
    """What the scores add to the log rate."""
    by_parents: Vectors
    """What new parents multiply it by. It is 0 for what cannot begin."""
    without_parents: Vectors
    current: Vectors
    variance: Vectors
    """Of the log rate over a person's futures, from the scores."""
    by_edges: Vectors
    """The share of the rate that is owed to new parents."""
    by_loops: Vectors
    correction: Vectors
    """These two are the relative sizes of the corrections for loops of edges, and for the error of the guess."""
    growth: Vectors
    """How much the log rate rises over the step as conditions gather."""
    lifts: Vectors
    """Stages × outcomes: the part of each lift that is the same for every new condition."""


class Totals(NamedTuple):
    """For each outcome, so far."""

    ever: Vectors
    error: Vectors
    """The likely error of `ever`, from the approximations."""
    spread: Vectors
    """Each step's risk times the standard error of its log rate, summed."""
    can_begin: Vectors
    held: Vectors
    """These two are 1 or 0."""


@register_jitable
def new_step(outcomes: int, edges: int, scores: int, stages: int, steps: int) -> Step:
    by_outcome, by_step = zero_rows(2, outcomes), zero_rows(steps, stages)
    held_counts, final_shares = zero_rows(3, scores), zero_rows(steps, stages)
    return Step(zeros(2), by_outcome[0], by_outcome[1], zeros(edges), held_counts, zeros(stages), by_step, final_shares)


@register_jitable
def new_chances(conditions: int, stages: int, steps: int) -> Chances:
    onsets, past_first = zero_rows(steps, conditions), zero_rows(steps, conditions)
    return Chances(zeros(conditions), zero_rows(stages, conditions), onsets, past_first)


@register_jitable
def new_rates(outcomes: int, stages: int) -> Rates:
    row = zero_rows(9, outcomes)
    return Rates(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8], zero_rows(stages, outcomes))


@register_jitable
def new_totals(outcomes: int) -> Totals:
    row = zero_rows(5, outcomes)
    return Totals(row[0], row[1], row[2], row[3], row[4])
