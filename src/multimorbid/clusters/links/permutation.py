"""What unrelated clusters, or conditions, would show: each person's are paired with those of matched people.

Rates by age are not enough for this null. Every time course fades towards both ends of observation, first records
crowd its start, and what kills comes last. People of one sex who were observed over the same ages share all of that.
A match is seldom exact, so a person and their match are compared only over the ages at which both were observed.
"""

from typing import NamedTuple

import numpy as np

from multimorbid.clusters.links.bits import count_bits
from multimorbid.clusters.onsets import year_of
from multimorbid.compute import kernel

NEIGHBOURS = 2
"""A person's matches are this many on each side of them in `matching_order`. Four controls give 80% of the precision of
any number, and further ones match less closely."""
MATCHES = 2 * NEIGHBOURS
RUN = 16
"""People in a run of that order. Runs share few matches, so they are the independent terms of a variance."""

PersonEntries = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each person's offsets, and then for each entry what it is and when."""


class OverlapCounts(NamedTuple):
    """Clusters × clusters, symmetric."""

    excess: np.ndarray
    """Years in which both are active in one person, less those in a person and a match, averaged over matches."""
    variance: np.ndarray
    """Of `excess`, if the two are unrelated: the sum of its squares over runs."""


class OrderCounts(NamedTuple):
    """Things × things, where a thing is a cluster or a condition, and the row's comes before the column's."""

    before: np.ndarray
    """People."""
    compared: np.ndarray
    """The same people, once for each match who was observed at both times."""
    permuted: np.ndarray
    """Times that one thing is a person's and the other a match's."""


def matching_order(sex: np.ndarray, span: np.ndarray) -> np.ndarray:
    """By sex, last year observed and then entry, which runs up and down in turn so that no neighbours are far apart."""
    last = year_of(span[:, 1])
    return np.lexsort((np.where(last % 2, -span[:, 0], span[:, 0]), last, sex))


def count_overlap(
    sex: np.ndarray, span: np.ndarray, observed: np.ndarray, activity: PersonEntries, rank: int
) -> OverlapCounts:
    """`activity` is the `offsets`, `cluster` and `active` of an `Expression`."""
    run, excess, squares = np.zeros((3, rank, rank))
    _add_overlap(matching_order(sex, span), sex, observed, *activity, run, excess, squares)
    return OverlapCounts(excess / MATCHES, squares / MATCHES**2)


def count_order(sex: np.ndarray, span: np.ndarray, events: PersonEntries, things: int, window: float) -> OrderCounts:
    """`events` are things and their ages, in any order. Ties count for neither order."""
    offsets, thing, age = events
    counts = OrderCounts(*np.zeros((3, things, things), np.int32))
    arrays = offsets.astype(np.uint64), thing.astype(np.uint16), age.astype(float), np.zeros(len(age), np.uint64)
    _add_permuted(matching_order(sex, span), sex, span.astype(float), *arrays, float(window), counts.permuted)
    _add_own(*arrays, float(window), counts.before, counts.compared)
    return counts


@kernel()
def _add_overlap(
    order: np.ndarray,
    sex: np.ndarray,
    observed: np.ndarray,
    offsets: np.ndarray,
    cluster: np.ndarray,
    active: np.ndarray,
    run: np.ndarray,
    excess: np.ndarray,
    squares: np.ndarray,
) -> None:
    for position in range(len(order)):
        person = order[position]
        first, last = np.uint64(offsets[person]), np.uint64(offsets[person + 1])
        for other in range(max(position - NEIGHBOURS, 0), min(position + NEIGHBOURS + 1, len(order))):
            match = order[other]
            if match == person or sex[match] != sex[person]:
                continue
            for entry in range(first, last):
                k = np.uint64(cluster[entry])
                young = active[entry, 0] & observed[person, 0] & observed[match, 0]
                old = active[entry, 1] & observed[person, 1] & observed[match, 1]
                for own in range(first, entry):
                    run[k, np.uint64(cluster[own])] += _shared_years(young, old, active, own)
                if other < position:
                    for theirs in range(np.uint64(offsets[match]), np.uint64(offsets[match + 1])):
                        run[k, np.uint64(cluster[theirs])] -= _shared_years(young, old, active, theirs)
        if (position + 1) % RUN == 0 or position + 1 == len(order):
            for row in range(len(run)):
                for column in range(len(run)):
                    term = run[row, column] + run[column, row]
                    excess[row, column] += term
                    squares[row, column] += term * term
            run[:] = 0


@kernel(inline=True)
def _shared_years(young: np.uint64, old: np.uint64, active: np.ndarray, entry: int) -> int:
    return count_bits(young & active[entry, 0]) + count_bits(old & active[entry, 1])


@kernel()
def _add_permuted(
    order: np.ndarray,
    sex: np.ndarray,
    span: np.ndarray,
    offsets: np.ndarray,
    thing: np.ndarray,
    age: np.ndarray,
    seen_by: np.ndarray,
    window: float,
    permuted: np.ndarray,
) -> None:
    """Also set a bit in `seen_by` for each of the person's matches who was observed at an entry's age."""
    for position in range(len(order)):
        person = order[position]
        for step in range(min(position, NEIGHBOURS)):
            match = order[position - 1 - step]
            if sex[match] != sex[person]:
                break
            start, end = max(span[person, 0], span[match, 0]), min(span[person, 1], span[match, 1])
            for theirs in range(offsets[match], offsets[match + 1]):
                seen_by[theirs] |= np.uint64((start <= age[theirs] <= end) << (NEIGHBOURS + step))
            for entry in range(offsets[person], offsets[person + 1]):
                if not start <= age[entry] <= end:
                    continue
                seen_by[entry] |= np.uint64(1 << step)
                own, now = thing[entry], age[entry]
                earliest, latest = max(now - window, start), min(now + window, end)
                for theirs in range(offsets[match], offsets[match + 1]):
                    other, then = thing[theirs], age[theirs]
                    permuted[own, other] += (now < then) & (then <= latest)
                    permuted[other, own] += (earliest <= then) & (then < now)


@kernel()
def _add_own(
    offsets: np.ndarray,
    thing: np.ndarray,
    age: np.ndarray,
    seen_by: np.ndarray,
    window: float,
    before: np.ndarray,
    compared: np.ndarray,
) -> None:
    for person in range(len(offsets) - 1):
        for entry in range(offsets[person], offsets[person + 1]):
            for other in range(offsets[person], entry):
                gap = age[other] - age[entry]
                first, second = (thing[entry], thing[other]) if gap > 0 else (thing[other], thing[entry])
                in_order = (gap != 0) & (abs(gap) <= window)
                before[first, second] += in_order
                compared[first, second] += in_order * count_bits(seen_by[entry] & seen_by[other])
