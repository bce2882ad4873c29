"""The network of the conditions that people start with, as it may leave."""

import numpy as np
from scipy import sparse
from scipy.special import logit

from multimorbid.network import InitialState
from multimorbid.progression.initial_state import first_seen, learn_initial_state
from multimorbid.progression.problem import Problem
from multimorbid.release.counts import is_small, rounded
from multimorbid.release.progression.cells import Cells


def released_initial_state(problem: Problem, largest: int) -> InitialState:
    seen, design = first_seen(problem), problem.frame.design
    cells, everybody = Cells.of(design, seen.profiles), np.arange(len(seen.profiles))
    numbers = cells.numbers(seen.profiles, everybody, seen.profiles, everybody)
    indices = numbers.ravel(), np.repeat(everybody, numbers.shape[1])
    members = sparse.csr_array((np.ones(numbers.size, np.float32), indices), shape=(cells.size, len(everybody)))
    has, lacks = seen.states.astype(np.float32), (seen.allowed & ~seen.states).astype(np.float32)
    holders, others = has.sum(axis=0), lacks.sum(axis=0)

    with_it, without = (members @ has).T, (members @ lacks).T
    few = cells.few(design.baseline_terms, with_it, largest) | cells.few(design.baseline_terms, without, largest)
    fixed = np.where(few, cells.stand_ins(with_it, largest), np.nan)
    # Too few to show reads the same as none at all.
    unmodelled = np.minimum(holders, others) <= largest
    fixed[unmodelled] = 0.0
    extreme = np.round(logit(0.5 / (holders + others + 2))) * np.where(holders <= largest, 1, -1)
    fixed[unmodelled, 0] = extreme[unmodelled]

    # With few onsets, those who start with a condition could be subtracted from those who ever have it.
    onsets = problem.cohort.onsets_of[problem.frame.node_of >= 0]
    shown = np.nan_to_num(rounded(holders + onsets * is_small(onsets, largest), largest))
    sides = has.T @ has, has.T @ lacks, lacks.T @ has, lacks.T @ lacks
    candidates = ~np.any([is_small(side, largest) for side in sides], axis=0)
    initial = learn_initial_state(seen, np.argsort(-shown, kind="stable"), fixed, candidates)
    modelled, people = ~unmodelled, holders + others
    share = np.minimum(shown, people - largest - 1)[modelled] / people[modelled]
    initial.baseline[modelled, 0] += logit(share) - logit(holders[modelled] / people[modelled])
    initial.baseline[:] = initial.baseline.round(2)
    return initial
