"""Trajectories by the next-reaction method: each transition fires when its hazard has used up its own threshold.

Thresholds can so be stratified over trajectories, and shared between runs whose difference is wanted.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from multimorbid.inference._next_reaction import LARGEST_LOG_RATIO, run_trajectories
from multimorbid.inference.course import Course
from multimorbid.network import Network


class Wiring(NamedTuple):
    """The edges by parent. Columns are the network's transitions, less the remissions if it has none."""

    columns: np.ndarray
    first: np.ndarray
    """Where each parent's edges begin."""
    column: np.ndarray
    effect: np.ndarray
    partners: np.ndarray
    """Edges × 2: the other parents that a joint effect needs, or −1."""
    burden: np.ndarray


class Totals(NamedTuple):
    """Sums over each group of trajectories: starts × groups × marks × columns."""

    expected: np.ndarray
    """Weighted hazard of a first onset since the mark before."""
    onsets: np.ndarray
    """Weighted first onsets since the mark before."""
    present: np.ndarray
    """Weight of those who have the condition at the mark, and in the last column of all."""


class Paths(NamedTuple):
    """Every event, in order of trajectory and time, and each trajectory's weight."""

    trajectory: np.ndarray
    time: np.ndarray
    transition: np.ndarray
    weight: np.ndarray


def wiring_of(network: Network) -> Wiring:
    count = len(network.conditions)
    columns = np.arange(2 * count + 1) if network.possible[count:-1].any() else np.append(np.arange(count), 2 * count)
    parent, transition, effect = network.parents.parent, network.parents.transition, network.parents.lasting
    partners = np.full((len(parent), 2), -1)
    if network.interactions:
        terms = [(term, member) for term in network.interactions.listed() for member in term[1]]
        parent = np.append(parent, [member for _, member in terms])
        transition = np.append(transition, [term[0] for term, _ in terms])
        effect = np.vstack([effect, np.outer([term[2] for term, _ in terms], np.eye(effect.shape[1])[0])])
        partners = np.vstack([partners, [[*set(term[1]) - {member}, -1, -1][:2] for term, member in terms]])
    order = np.flatnonzero(network.possible[transition])
    order = order[np.argsort(parent[order], kind="stable")]
    return Wiring(
        columns,
        np.searchsorted(parent[order], np.arange(count + 1)),
        np.searchsorted(columns, transition[order]).astype(np.uint32),
        effect[order],
        partners[order],
        network.scores.coefficients.sum(axis=1)[columns],
    )


def no_tilt(course: Course, columns: int) -> np.ndarray:
    return np.stack([np.ones((len(course.widths), columns)), np.zeros((len(course.widths), columns))])


@lru_cache(maxsize=4)
def stratified_thresholds(groups: int, size: int, columns: int, seed: int) -> np.ndarray:
    """Unit exponentials, groups × size × columns. Each group is a Latin hypercube."""
    rng = np.random.default_rng([seed, groups, size])
    strata = rng.permuted(np.broadcast_to(np.arange(1.0, size + 1)[:, None], (groups, size, columns)), axis=1)
    return np.ascontiguousarray(-np.log((strata - rng.random(strata.shape)) / size), np.float32)


def sample(
    network: Network,
    wiring: Wiring,
    course: Course,
    states: np.ndarray,
    thresholds: np.ndarray,
    pools: np.ndarray,
    tilt: np.ndarray,
    *,
    events: int = 0,
) -> tuple[Totals, Paths]:
    """Trajectories from each of `states`, which share the course's one person or are its people.

    `pools` (starts × groups) picks the groups of `thresholds` that each start uses. Events are drawn at rates of
    `tilt[0]` × the true ones + `tilt[1]` (each steps × columns), and weights make up for it. `events` is a guess at
    how many there will be; with 0 they are not kept.
    """
    log_rates = (course.baseline[:, :, 0] @ network.baseline.coefficients[wiring.columns].T).astype(np.float32)
    rates = np.exp(np.minimum(log_rates, LARGEST_LOG_RATIO)) * course.possible[:, None, wiring.columns]
    mark_after = np.searchsorted(course.marks, np.arange(len(course.widths)), side="right")
    while True:
        totals = np.zeros((3, *pools.shape, len(course.marks), len(wiring.columns)), np.float32)
        log, weights = np.empty((events, 3)), np.empty(pools.size * thresholds.shape[1])
        found = run_trajectories(
            np.ascontiguousarray(rates),
            np.resize(course.row, len(states)),
            np.ascontiguousarray(course.modifiers[:, :, 0]),
            course.widths,
            np.append(mark_after, len(course.marks)),
            np.array(states, np.uint8, order="C"),
            thresholds,
            np.ascontiguousarray(pools, np.int64),
            np.ascontiguousarray(tilt, np.float32),
            *wiring[1:],
            totals,
            log,
            weights,
        )
        if not events or found <= events:
            trajectory, time, column = log[:found].T
            return Totals(*totals), Paths(trajectory.astype(int), time, wiring.columns[column.astype(int)], weights)
        events = found
