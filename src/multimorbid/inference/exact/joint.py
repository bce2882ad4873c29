"""Exact inference: the exponential of the joint intensity matrix, applied to a vector and never stored.

A vector is 2 × 2^C: the living and the dead, by the conditions that they have or died with. Bit c is condition c.
"""

from collections.abc import Mapping
from functools import cache
from itertools import pairwise

import numpy as np

from multimorbid.compute import current, map_tasks
from multimorbid.inference.course import GAUSS_POINTS, MIDDLE, Course, Marginals, course_of, longest_step, window_ends
from multimorbid.inference.exact._uniformisation import advance
from multimorbid.inference.people import People
from multimorbid.network import Network
from multimorbid.network.windows import LONG_STANDING, stages_of

Evidence = Mapping[int, np.ndarray]
"""By place among the times, 1, 0 or −1 (not said) for each condition and then death."""

EXACT_CONDITIONS = 16
"""Each condition more doubles the work, and at this many an answer takes up to about a second."""
CHEAPLY_EXACT = 8
"""Up to this many conditions an exact answer costs less than a sampled one, so it serves files and intervals too."""

# The commutator-free Magnus rule of order four: a step is two halves, each a blend of the rates at two Gauss points.
BLENDS = {1: np.ones((1, 1)), 2: 0.5 + np.array([[1.0, -1.0], [-1.0, 1.0]]) * np.sqrt(3) / 3}
_WORTH_THREADS = 2**12


def is_markov_for(network: Network, states: np.ndarray) -> bool:
    """Whether every onset whose date matters has happened, and is for good, in each of these `states`."""
    numbering = network.numbering
    may_change = network.possible[numbering.remissions] | ~states.all(axis=0) & network.possible[numbering.onsets]
    return not (network.timed & may_change).any()


def exact_course(network: Network, people: People, times: np.ndarray) -> Course:
    """The first person's conditions may be in their windows."""
    points = GAUSS_POINTS if network.design.varies_in_time else MIDDLE
    breaks = window_ends(network, people.years_since[0])
    return course_of(network, people.profiles, len(people), times, longest_step(network, 1.0), points, breaks)


@cache
def all_states(conditions: int) -> np.ndarray:
    """2^conditions × conditions, as 0.0 and 1.0."""
    return (np.arange(2**conditions)[:, None] >> np.arange(conditions) & 1).astype(float)


class JointProcess:
    """The amalgamated process of some people. A state's rates are the product of a row from each of three tables."""

    def __init__(self, network: Network, course: Course, years_since: np.ndarray | float = np.inf) -> None:
        """`years_since` is for the conditions that are held for good, and is the same for all the people."""
        self.count = count = len(network.conditions)
        self.course, self._remits = course, network.possible[network.numbering.remissions]
        parents, split = network.parents, (count + 1) // 2
        effects = np.zeros((parents.lasting.shape[1], count, len(network.numbering)))
        effects[:, parents.parent, parents.transition] = parents.lasting.T
        by_parent = np.tensordot(course.modifiers, effects, 1)
        baseline = (course.baseline @ network.baseline.coefficients.T)[..., None, :]
        self._low = (
            np.exp(baseline + all_states(split) @ by_parent[..., :split, :]) * course.possible[:, None, None, None]
        )
        self._high = np.exp(all_states(count - split) @ by_parent[..., split:, :])

        phases, self._phase = np.ones((1, count), np.int8), np.zeros(len(course.widths), np.int64)
        if len(course.widths) and np.isfinite(since := np.where(network.timed, years_since, np.inf)).any():
            stages = stages_of(True, since + course.middles[:, None], network.windows)
            phases, self._phase = np.unique(stages, axis=0, return_inverse=True)
        self._fixed = np.exp(np.broadcast_arrays(*(_free_of_covariates(network, stages) for stages in phases)))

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
        blend = BLENDS[self._low.shape[2]]
        steps = np.arange(last - 1, first - 1, -1) if backward else np.arange(first, last)
        blend = blend[::-1].copy() if backward else blend
        tables = self._low, self._high, self._fixed, self._phase, blend, self.course.widths
        threads = min(current().threads, len(barred)) if chains.shape[3] >= _WORTH_THREADS else 1
        if threads == 1:
            advance(chains, barred, np.arange(len(barred)), steps, backward, *tables)
        else:
            shares = [np.arange(thread, len(barred), threads) for thread in range(threads)]
            list(map_tasks(lambda share: advance(chains, barred, share, steps, backward, *tables), shares))


def _free_of_covariates(network: Network, stages: np.ndarray) -> np.ndarray:
    """States × transitions: what the scores, interactions and windows add to log rates. One row if they add nothing."""
    terms = [name for name in ("scores", "interactions") if network.terms[name].coefficients.any()]
    terms += ["parents"] if stages.max() > LONG_STANDING else []
    if not terms:
        return np.zeros((1, len(network.numbering)))
    states = all_states(len(stages))
    no_modifiers = np.zeros((len(states), network.parents.lasting.shape[1]))
    return network.log_rates(np.zeros((len(states), 0)), no_modifiers, states * stages, terms)
