"""Learn the Bayesian network of the conditions that people have as their time at risk starts."""

import numpy as np
from scipy.special import expit, logit

from multimorbid.cohort import owners
from multimorbid.cohort.sex import who_can_have
from multimorbid.compute import map_tasks
from multimorbid.network import InitialState, profiles_of
from multimorbid.outputs import rounded
from multimorbid.progression.problem import Problem

_PEOPLE = 20_000
_MOST_PARENTS = 3
_RIDGE = 1.0
_MOST_STEPS = 25


def initial_state(problem: Problem) -> InitialState:
    """Commoner conditions come first. Each takes as parents the earlier ones that BIC favours, given the design."""
    columns, states, allowed = _first_seen(problem)
    holders, small_count = states.sum(axis=0), problem.cohort.small_count
    published = np.nan_to_num(rounded(holders, small_count))
    order, people = np.argsort(-published, kind="stable"), np.maximum(allowed.sum(axis=0), 1)
    modelled = np.flatnonzero(np.minimum(holders, people - holders) > small_count)
    baseline, residuals = np.zeros((len(order), columns.shape[1])), np.zeros(states.shape, np.float32, order="F")
    baseline[:, 0] = np.round(logit(0.5 / (people + 1))) * np.where(holders <= small_count, 1, -1)

    def alone(child: int) -> None:
        start = np.append(logit(holders[child] / people[child]), np.zeros(columns.shape[1] - 1))
        baseline[child] = _logistic(columns.T, states[:, child], allowed[:, child], start)
        residuals[:, child] = allowed[:, child] * (states[:, child] - expit(columns @ baseline[child]))

    list(map_tasks(alone, modelled.tolist()))

    squares, held, rank = np.square(residuals), states.astype(np.float32), np.argsort(order)
    evidence = np.square(residuals.T @ residuals) / np.maximum(squares.T @ squares, 1e-9)
    evidence *= (held.T @ held > small_count) & np.greater.outer(rank, rank)

    def arcs_to(child: int) -> list[tuple[int, int, float]]:
        best = np.argsort(-evidence[child], kind="stable")[:_MOST_PARENTS]
        if not len(parents := best[evidence[child, best] > np.log(people[child])]):
            return []
        terms, start = np.vstack([columns.T, states.T[parents]]), np.append(baseline[child], np.zeros(len(parents)))
        fitted = _logistic(terms, states[:, child], allowed[:, child], start)
        baseline[child] = fitted[: columns.shape[1]]
        return [(parent, child, weight) for parent, weight in zip(parents, fitted[columns.shape[1] :], strict=True)]

    arcs = [arc for found in map_tasks(arcs_to, modelled.tolist()) for arc in found]
    baseline[modelled, 0] += np.log(published[modelled] / holders[modelled])  # So that it gives back no exact count.
    parent, child, weight = np.array(arcs).reshape(-1, 3).T
    return InitialState(order, baseline.round(2), parent.astype(int), child.astype(int), weight.round(2))


def _first_seen(problem: Problem) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a sample of people: the baseline columns, their conditions, and which they can have."""
    frame, found = problem.frame, []
    for part in problem.cohort.shards:
        shard = part.load()
        profiles, episodes = profiles_of(shard), shard.episodes
        person, node = owners(episodes.offsets), frame.node_of[episodes.condition]
        start = profiles["age"].to_numpy()[person]
        held = (node >= 0) & (episodes.onset <= start) & (start < episodes.end)
        states = np.zeros((len(shard), frame.nodes), bool)
        states[person[held], node[held]] = True
        allowed, seen = who_can_have(frame.sexes(shard), frame.limited_to), profiles["age"].notna().to_numpy()
        found.append((frame.design.columns(profiles[seen])[0], (states & allowed)[seen], allowed[seen]))
        if sum(len(columns) for columns, _, _ in found) >= _PEOPLE:
            break
    columns, states, allowed = (
        np.asfortranarray(np.concatenate(arrays)[:_PEOPLE]) for arrays in zip(*found, strict=True)
    )
    return columns, states, allowed


def _logistic(terms: np.ndarray, outcome: np.ndarray, counted: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Newton's method on terms × people, with a light ridge. scikit-learn's costs more to import than this to run."""
    ridge, coefficients = np.append(0.0, np.full(len(terms) - 1, _RIDGE)), start.copy()
    for _ in range(_MOST_STEPS):
        chance = counted * expit(coefficients @ terms)
        information = (terms * (chance * (1 - chance))) @ terms.T + np.diag(ridge + 1e-9)
        step = np.linalg.solve(information, terms @ (outcome - chance) - ridge * coefficients)
        coefficients += step / max(np.abs(step).max() / 2, 1.0)
        if np.abs(step).max() < 0.05:
            break
    return coefficients
