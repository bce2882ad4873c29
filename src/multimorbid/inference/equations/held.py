"""The conditions that people started with. Each has different ones, so here people are taken one at a time."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from multimorbid.compute.vectors import WIDTH, by_person, subroutine
from multimorbid.inference.equations._vectors import fill, fill_rows
from multimorbid.inference.equations.edges import EdgeTerms
from multimorbid.inference.equations.state import Chances, Step, Totals


class Held(NamedTuple):
    """Room for an entry for each condition that someone in a group has."""

    person: np.ndarray
    condition: np.ndarray
    years_since: np.ndarray
    shares: np.ndarray
    """Entries × stages: the share of this step that is spent in each."""


@register_jitable
def new_held(conditions: int, stages: int) -> Held:
    most = WIDTH * conditions
    return Held(np.empty(most, np.uint64), np.empty(most, np.uint64), np.empty(most), np.empty((most, stages)))


@subroutine
def list_held(years_since: np.ndarray, possible: np.ndarray, rows: np.ndarray, held: Held, totals: Totals) -> int:
    """For the people in these `rows`. It also marks what they have and can get, and returns the number of entries."""
    has, can_begin, entries = by_person(totals.held), by_person(totals.can_begin), 0
    fill(totals.held, 0.0)
    fill(totals.can_begin, 1.0)
    for person in range(WIDTH):
        since, is_possible = years_since[rows[person]], possible[rows[person]]
        for outcome in range(len(is_possible)):
            if not is_possible[outcome]:
                can_begin[outcome, person] = 0
        for condition in range(len(since)):
            if since[condition] >= 0:
                held.person[entries], held.condition[entries] = person, condition
                held.years_since[entries] = since[condition]
                has[condition, person], can_begin[condition, person] = 1, 0
                entries += 1
    return entries


@subroutine
def add_held(
    held: Held, entries: int, ends: np.ndarray, bounds: np.ndarray, edges: EdgeTerms, weights: np.ndarray, step: Step
) -> None:
    """Add their effects, averaged over the step between the two `ends`. Its `ratios` must still be logarithms."""
    fill_rows(step.held_counts, 0.0)
    log_rates, log_ratios, counts = by_person(step.log_rates), by_person(step.ratios), by_person(step.held_counts)
    last = len(weights) - 1
    for entry in range(entries):
        person, parent, shares = held.person[entry], held.condition[entry], held.shares[entry]
        since, span = held.years_since[entry] + ends[0, person], ends[1, person] - ends[0, person]
        for edge in range(edges.first[parent], edges.first[parent + np.uint64(1)]):
            log_rates[edges.child[edge], person] += log_ratios[edge, person]
        for score in range(weights.shape[2]):
            counts[0, score, person] += weights[last, parent, score]
        if since >= bounds[last]:
            for stage in range(last + 1):
                shares[stage] = stage == last
            continue
        for stage in range(last + 1):
            shares[stage] = max(min(bounds[stage + 1] - since, span) - max(bounds[stage] - since, 0.0), 0.0) / span
        for score in range(weights.shape[2]):
            mean = square = cube = 0.0
            for stage in range(last):
                more = weights[stage, parent, score] - weights[last, parent, score]
                part = shares[stage] * more
                mean, square, cube = mean + part, square + part * more, cube + part * more * more
            counts[0, score, person] += mean
            counts[1, score, person] += square - mean * mean
            counts[2, score, person] += cube - mean * (3 * square - 2 * mean * mean)
        for edge in range(edges.first[parent], edges.first[parent + np.uint64(1)]):
            ratio = 0.0
            for stage in range(last + 1):
                ratio += shares[stage] * edges.early[stage, edge]
            log_rates[edges.child[edge], person] += np.log(np.float32(ratio))


@subroutine
def join_to_stock(held: Held, entries: int, chances: Chances) -> None:
    """Make the `chances` those of every condition, new or not."""
    stock, free = by_person(chances.stock), by_person(chances.free)
    for entry in range(entries):
        free[held.condition[entry], held.person[entry]] = 0
        for stage in range(len(stock)):
            stock[stage, held.condition[entry], held.person[entry]] = held.shares[entry, stage]
