"""Trajectories by the next-reaction method: each transition fires when its hazard has used up its own threshold.

Thresholds can so be stratified over trajectories, and shared between runs whose difference is wanted.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from multimorbid.inference.course import Course
from multimorbid.inference.people import People
from multimorbid.inference.sampling._next_reaction import run_trajectories
from multimorbid.inference.wiring import Wiring, plain
from multimorbid.network import Network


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


def no_tilt(course: Course, wiring: Wiring) -> np.ndarray:
    shape = len(course.widths), len(wiring.columns)
    return np.stack([np.ones(shape), np.zeros(shape)])


def without_deaths(course: Course, wiring: Wiring) -> np.ndarray:
    """The tilt under which nobody dies, and a trajectory's weight is its chance of being alive."""
    tilt = no_tilt(course, wiring)
    tilt[0, :, -1] = 0
    return tilt


@lru_cache(maxsize=4)
def stratified_thresholds(groups: int, size: int, columns: int, seed: int) -> np.ndarray:
    """Unit exponentials, groups × size × columns. Each group is a Latin hypercube."""
    rng = np.random.default_rng([seed, groups, size])
    strata = rng.permuted(np.broadcast_to(np.arange(1.0, size + 1)[:, None], (groups, size, columns)), axis=1)
    return plain(-np.log((strata - rng.random(strata.shape)) / size))


def sample(
    network: Network,
    wiring: Wiring,
    course: Course,
    starts: People,
    thresholds: np.ndarray,
    pools: np.ndarray,
    tilt: np.ndarray,
    *,
    events: int = 0,
) -> tuple[Totals, Paths]:
    """Trajectories from each of `starts`, which share the course's one person or are its people.

    `pools` (starts × groups) picks the groups of `thresholds` that each start uses. Events are drawn at rates of
    `tilt[0]` × the true ones + `tilt[1]` (each steps × columns), and weights make up for it. `events` is a guess at
    how many there will be; with 0 they are not kept.
    """
    mark_after = np.searchsorted(course.marks, np.arange(len(course.widths)), side="right")
    given = (
        plain(course.baseline[:, :, 0] @ network.baseline.coefficients[wiring.columns].T),
        plain(course.modifiers[:, :, 0]),
        plain(course.possible[:, wiring.columns], np.bool_),
        np.resize(course.row, len(starts)),
        course.widths.cumsum(),
        np.append(mark_after, len(course.marks)),
        plain(starts.stages(network), np.int8),
        plain(starts.years_since),
        thresholds,
        plain(pools, np.int64),
        plain(tilt),
    )
    while True:
        totals = np.zeros((3, *pools.shape, len(course.marks), len(wiring.columns)), np.float32)
        log, weights = np.empty((events, 3)), np.empty(pools.size * thresholds.shape[1])
        found = run_trajectories(wiring, *given, totals, log, weights)
        if not events or found <= events:
            trajectory, time, column = log[:found].T
            return Totals(*totals), Paths(trajectory.astype(int), time, wiring.columns[column.astype(int)], weights)
        events = found
