"""Exact inference: the exponential of the joint intensity matrix, applied to a vector and never stored.

A vector is 2 × 2^C: the living and the dead, by the conditions that they have or died with. Bit c is condition c.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from multimorbid.compute import current, map_tasks
from multimorbid.inference._uniformisation import advance
from multimorbid.inference.course import (
    FASTEST_RATE,
    MIDDLE,
    Course,
    Marginals,
    Profiles,
    course_of,
    longest_step,
    mean_decay,
)
from multimorbid.inference.question import Evidence
from multimorbid.network import Network

# The commutator-free Magnus rule of order four: a step is two halves, each a blend of the rates at two Gauss points.
_GAUSS_POINTS = 0.5 + np.array([-1.0, 1.0]) * np.sqrt(3) / 6
_BLENDS = {1: np.ones((1, 1)), 2: 0.5 + np.array([[1.0, -1.0], [-1.0, 1.0]]) * np.sqrt(3) / 3}
_WORTH_THREADS = 2**12


def exact_course(network: Network, profiles: Profiles, people: int, times: np.ndarray) -> Course:
    points = _GAUSS_POINTS if network.design.varies_in_time else MIDDLE
    return course_of(network, profiles, people, times, longest_step(network, 1.0), points)


@cache
def all_states(conditions: int) -> np.ndarray:
    """2^conditions × conditions, as 0.0 and 1.0."""
    return (np.arange(2**conditions)[:, None] >> np.arange(conditions) & 1).astype(float)


class JointProcess:
    """The amalgamated process of some people. A state's rates are the product of a row from each of three tables."""

    def __init__(self, network: Network, course: Course) -> None:
        self.count = count = len(network.conditions)
        self.course, self._remits = course, network.possible[count:-1]
        effects = np.zeros((network.parents.lasting.shape[1], count, 2 * count + 1))
        effects[:, network.parents.parent, network.parents.transition] = network.parents.lasting.T
        by_parent = (course.modifiers @ effects.reshape(len(effects), -1)).reshape(
            *course.modifiers.shape[:3], *effects.shape[1:]
        )
        split = count if network.interactions else (count + 1) // 2
        low = (
            all_states(split) @ by_parent[..., :split, :]
            + (course.baseline @ network.baseline.coefficients.T)[..., None, :]
        )
        for transition, parents, log_ratio in network.interactions.listed():
            low[..., transition] += log_ratio * all_states(count)[:, list(parents)].all(axis=1)
        self._low = np.exp(low) * course.possible[:, None, None, None]
        self._high = np.exp(all_states(count - split) @ by_parent[..., split:, :])
        self._burden = np.arange(1.0, count + 2)[:, None] ** network.scores.coefficients.sum(axis=1)

    def vectors(self, states: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """People × 2 × states, from people × starts × conditions and the starts' weights."""
        vectors = np.zeros((len(states), 2, 2**self.count))
        np.add.at(vectors[:, 0], (np.arange(len(states))[:, None], states @ (1 << np.arange(self.count))), weights)
        return vectors

    def marginals(self, start: np.ndarray, evidence: Evidence, ever: bool = True) -> Marginals:
        """At each mark, given the `evidence` at all marks. Without `ever`, it is left out for what can remit."""
        states = all_states(self.count)
        # First onset of a condition that remits takes a chain of its own, from which that onset leaks away.
        chained = np.flatnonzero(self._remits & (start[:, 0] @ (1 - states) > 0).any(axis=0) & ever)
        barred = np.concatenate([[0], 1 << chained])
        chains = start[:, None] * ((np.arange(len(states)) & barred[:, None]) == 0)[:, None]
        later = self._chances_of_later(evidence)
        weighed, never = [], []
        for mark, steps in enumerate(pairwise([0, *self.course.marks])):
            self._advance(chains, barred, *steps)
            if mark in evidence:
                chains *= self._agrees(evidence[mark])
            seen = chains * later[mark] if mark in later else chains
            weighed.append(np.concatenate([seen[:, 0] @ states, seen[:, 0].sum(axis=2, keepdims=True)], axis=2))
            never.append(seen[:, 1:].sum(axis=(2, 3)))
        mass = np.stack(weighed, axis=1)
        total = mass[..., -1].sum(axis=2)[..., None]
        with np.errstate(invalid="ignore"):
            present, had = mass[:, :, 0] / total, mass.sum(axis=2) / total
            had[..., :-1][..., self._remits] = 1.0 if ever else np.nan
            had[..., chained] -= np.stack(never, axis=1) / total
            had[had < 1e-14] = 0  # What the subtraction leaves of a risk that is nil.
            present[..., -1] = had[..., -1] = mass[:, :, 1, -1] / total[..., 0]
        return Marginals(present, np.minimum(np.maximum(had, present), 1.0), np.zeros(present.shape))

    def chance(self, start: np.ndarray, evidence: Evidence) -> float:
        """The probability of all the `evidence`, for one person."""
        return float((start * self._chances_of_later(evidence)[-1]).sum()) if evidence else 1.0

    def _chances_of_later(self, evidence: Evidence) -> dict[int, np.ndarray]:
        """For each mark, and −1 for the start, each state's chance of the evidence at the marks after it."""
        later: dict[int, np.ndarray] = {}
        ends = [0, *self.course.marks]
        for mark in range(max(evidence, default=-1), -1, -1):
            chances = later.get(mark, np.ones((1, 1, 2, 2**self.count))).copy()
            if mark in evidence:
                chances *= self._agrees(evidence[mark])
            self._advance(chances, np.zeros(1, np.int64), ends[mark], ends[mark + 1], backward=True)
            later[mark - 1] = chances
        return later

    def _agrees(self, observed: np.ndarray) -> np.ndarray:
        states = ((all_states(self.count) == observed[:-1]) | (observed[:-1] < 0)).all(axis=1)
        return np.outer((np.arange(2) == observed[-1]) | (observed[-1] < 0), states)

    def _advance(self, chains: np.ndarray, barred: np.ndarray, first: int, last: int, backward: bool = False) -> None:
        blend = _BLENDS[self._low.shape[2]]
        steps = np.arange(last - 1, first - 1, -1) if backward else np.arange(first, last)
        tables = self._low, self._high, self._burden, blend[::-1].copy() if backward else blend, self.course.widths
        threads = min(current().threads, len(barred)) if chains.shape[3] >= _WORTH_THREADS else 1
        if threads == 1:
            advance(chains, barred, np.arange(len(barred)), steps, backward, *tables)
        else:
            shares = [np.arange(thread, len(barred), threads) for thread in range(threads)]
            list(map_tasks(lambda share: advance(chains, barred, share, steps, backward, *tables), shares))


def independent_marginals(network: Network, course: Course, states: np.ndarray) -> Marginals:
    """The closed form for a network of any size in which nothing acts on anything, for people × conditions."""
    count, blend = len(network.conditions), _BLENDS[course.baseline.shape[2]]
    rates = blend @ np.exp(course.baseline @ network.baseline.coefficients.T) * course.possible[:, None, None]
    hazards = rates.clip(0, FASTEST_RATE) * course.widths[:, None, None] / len(blend)
    # `present` and `ever` are for someone without a condition. Having it adds `head_start` to the first.
    (present, ever), (never, head_start) = np.zeros((2, len(rates), count)), np.ones((2, len(rates), count))
    alive, marked = np.ones((len(rates), 1)), []
    for first, last in pairwise([0, *course.marks]):
        for hazard in hazards[:, first:last].reshape(len(rates), -1, 2 * count + 1).swapaxes(0, 1):
            onset, remission, death = hazard[:, :count], hazard[:, count:-1], hazard[:, -1:]
            ever += alive * never * onset * mean_decay(onset + death)
            present += (onset - present * (onset + remission)) * mean_decay(onset + remission)
            never *= np.exp(-onset)
            head_start *= np.exp(-onset - remission)
            alive *= np.exp(-death)
        chances = present * alive, ever, (present + head_start) * alive
        marked.append([np.hstack([chance, 1 - alive]) for chance in chances])
    present, ever, still = np.array(marked).transpose(1, 2, 0, 3).take(course.row, axis=1)
    held = np.pad(states, [(0, 0), (0, 1)])[:, None]
    np.copyto(present, still, where=held)
    np.copyto(ever, 1.0, where=held)
    return Marginals(present, ever, np.zeros(ever.shape))
