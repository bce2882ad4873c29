"""Learn the Bayesian network of the conditions that people have as their time at risk starts."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from multimorbid.cohort import owners
from multimorbid.cohort.sex import who_can_have
from multimorbid.compute import map_tasks
from multimorbid.compute.logistic import fit_logistic
from multimorbid.network import InitialState, profiles_of
from multimorbid.progression.problem import Problem

_PEOPLE = 20_000  # They give a prevalence of 1% to within a tenth of itself.
_MOST_PARENTS = 3  # Each brings more unknown conditions into a question that leaves one unknown.
_RIDGE = 1.0


class FirstSeen(NamedTuple):
    """A sample of people as their time at risk starts."""

    profiles: pd.DataFrame
    columns: np.ndarray
    states: np.ndarray
    allowed: np.ndarray
    """With `states`, people × conditions: which they can have, and which they have."""


def initial_state(problem: Problem) -> InitialState:
    seen = first_seen(problem)
    order = np.argsort(-seen.states.sum(axis=0), kind="stable")
    free = np.full((len(order), seen.columns.shape[1]), np.nan)
    return learn_initial_state(seen, order, free, np.ones((len(order), len(order)), bool))


def learn_initial_state(seen: FirstSeen, order: np.ndarray, fixed: np.ndarray, candidates: np.ndarray) -> InitialState:
    """Each condition takes as parents the earlier ones in `order` that BIC favours, given the design.

    `fixed` holds each condition's baseline coefficients, NaN where they are to be fitted. `candidates` says which pairs
    of conditions may be joined.
    """
    _, columns, states, allowed = seen
    holders, people = states.sum(axis=0), np.maximum(allowed.sum(axis=0), 1)
    free, baseline = np.isnan(fixed), np.nan_to_num(fixed)
    baseline[:, 0] += free[:, 0] * logit((holders + 0.5) / (people + 1))
    modelled = np.flatnonzero(free[:, 0] & (holders > 0) & (holders < people)).tolist()
    residuals = np.zeros(states.shape, np.float32, order="F")

    def fit(child: int, parents: np.ndarray) -> np.ndarray:
        own = free[child]
        terms, start = np.vstack([columns.T[own], states.T[parents]]), np.append(baseline[child, own], 0 * parents)
        offset = columns @ np.nan_to_num(fixed[child])
        cases, trials = states[:, child], allowed[:, child]
        fitted = fit_logistic(terms, cases, trials, start, tolerance=0.05, offset=offset, ridge=_RIDGE)[0]
        baseline[child, own] = fitted[: own.sum()]
        return fitted[own.sum() :]

    def alone(child: int) -> None:
        fit(child, np.empty(0, int))
        residuals[:, child] = allowed[:, child] * (states[:, child] - expit(columns @ baseline[child]))

    list(map_tasks(alone, modelled))

    squares, held, rank = np.square(residuals), states.astype(np.float32), np.argsort(order)
    evidence = np.square(residuals.T @ residuals) / np.maximum(squares.T @ squares, 1e-9)
    evidence *= candidates & (held.T @ held > 0) & np.greater.outer(rank, rank)

    def arcs_to(child: int) -> list[tuple[int, int, float]]:
        best = np.argsort(-evidence[child], kind="stable")[:_MOST_PARENTS]
        if not len(parents := best[evidence[child, best] > np.log(people[child])]):
            return []
        return [(parent, child, weight) for parent, weight in zip(parents, fit(child, parents), strict=True)]

    arcs = [arc for found in map_tasks(arcs_to, modelled) for arc in found]
    parent, child, weight = np.array(arcs).reshape(-1, 3).T
    return InitialState(order, baseline.round(2), parent.astype(int), child.astype(int), weight.round(2))


def first_seen(problem: Problem) -> FirstSeen:
    frame, people, found = problem.frame, [], []
    for part in problem.cohort.shards:
        shard = part.load()
        profiles, episodes = profiles_of(shard), shard.episodes
        person, node = owners(episodes.offsets), frame.node_of[episodes.condition]
        start = profiles["age"].to_numpy()[person]
        held = (node >= 0) & (episodes.onset <= start) & (start < episodes.end)
        states = np.zeros((len(shard), frame.nodes), bool)
        states[person[held], node[held]] = True
        allowed = who_can_have(frame.sexes(shard), frame.limited_to)
        seen = profiles["age"].notna().to_numpy()
        people.append(profiles[seen])
        found.append((frame.design.columns(profiles[seen])[0], (states & allowed)[seen], allowed[seen]))
        if sum(map(len, people)) >= _PEOPLE:
            break
    arrays = (np.asfortranarray(np.concatenate(parts)[:_PEOPLE]) for parts in zip(*found, strict=True))
    return FirstSeen(pd.concat(people, ignore_index=True).head(_PEOPLE), *arrays)
