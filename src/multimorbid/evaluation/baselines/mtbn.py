"""The multilevel temporal Bayesian network of Faruqui et al. (2018): a node for each condition and year."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree
from scipy.special import betaln, rel_entr

from multimorbid.evaluation.baselines.inputs import between_years, demographics, first_states, yearly
from multimorbid.evaluation.landmarks import Landmarks

_MOST_PARENTS = 5  # A node's table doubles with each, in every demographic group.
_QUARTILES = (0.25, 0.5, 0.75)
_PRIOR_ROWS = 10.0  # A group with fewer rows than this takes mostly the chance of all groups together.
_SAMPLES = 500  # Stratified, so a chance is resolved to 0.2%.
_CHUNK = 200


class Node(NamedTuple):
    place: int
    """year × outcomes + outcome."""
    parents: list[int]
    chance: np.ndarray
    """Demographic groups × states of the parents. The last group stands for any that training lacked."""


class MTBN:
    def __init__(self, variables: Sequence[str], seed: int) -> None:
        self.variables, self.seed = variables, seed

    def fit(self, landmarks: Landmarks) -> Self:
        people = demographics(landmarks, self.variables)
        self.cuts_ = {
            name: np.unique(values.quantile(_QUARTILES)) for name, values in people.select_dtypes("number").items()
        }
        group, self.groups_ = pd.factorize(self._describe(people))
        states, weights = yearly(landmarks)
        outcomes, nodes = states.shape[1], states.reshape(-1, len(landmarks))
        self.nodes_: list[Node] = []
        for year in range(1, len(states)):
            seen = weights[year] > 0
            values, weight = nodes[:, seen], weights[year, seen] / max(weights[year, seen].sum(), 1) * seen.sum()
            earlier = list(range(year * outcomes))
            for place in year * outcomes + tree_order(states[year][:, seen], weight):
                self.nodes_.append(k2_search(place, earlier, values, weight, group[seen], len(self.groups_) + 1))
                earlier.append(place)
        return self

    def risks(self, landmarks: Landmarks) -> np.ndarray:
        """Times × outcomes × rows, by sampling later years from the first."""
        group = self.groups_.get_indexer(self._describe(demographics(landmarks, self.variables)))
        patterns, twin = np.unique(np.vstack([group, first_states(landmarks)]), axis=1, return_inverse=True)
        strata = np.tile((np.arange(_SAMPLES) + 0.5) / _SAMPLES, (len(self.nodes_), 1))
        uniforms = np.random.default_rng(self.seed).permuted(strata, axis=1)
        chunks = np.array_split(patterns, -(-patterns.shape[1] // _CHUNK), axis=1)
        risks = np.hstack([self._sample(chunk[0], chunk[1:], uniforms) for chunk in chunks])
        return between_years(risks.reshape(-1, len(patterns) - 1, risks.shape[1]), landmarks.times)[..., twin]

    def _sample(self, group: np.ndarray, first: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        risks = np.vstack([first, np.empty((len(self.nodes_), len(group)))])
        values = np.empty((*risks.shape, _SAMPLES), np.int8)
        values[: len(first)] = first[..., None]
        for node, uniform in zip(self.nodes_, uniforms, strict=True):
            chance = node.chance[group[:, None], _joint_state(values, node.parents)]
            risks[node.place], values[node.place] = chance.mean(axis=1), uniform < chance
        return risks

    def _describe(self, people: pd.DataFrame) -> pd.Index:
        """A key for each person's group: their levels, and the quartile of each number."""
        binned = {name: np.searchsorted(cuts, people[name]) + people[name].isna() for name, cuts in self.cuts_.items()}
        return pd.Index(pd.util.hash_pandas_object(people.assign(**binned, everyone=0), index=False))


def tree_order(states: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The outcomes along the maximum spanning tree of their mutual information, from the most informative."""
    sides = np.stack([1 - states, states]).astype(float)
    joint = np.einsum("air,bjr->abij", sides * weight, sides, optimize=True) / max(weight.sum(), 1)
    information = rel_entr(joint, joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)).sum(axis=(0, 1))
    np.fill_diagonal(information, 0)
    tree = minimum_spanning_tree(1 - information)
    return depth_first_order(tree, information.sum(axis=1).argmax(), directed=False, return_predecessors=False)


def k2_search(
    place: int, earlier: list[int], values: np.ndarray, weight: np.ndarray, group: np.ndarray, groups: int
) -> Node:
    """Add the parent that most raises the K2 score, while one does. The demographic group is always a parent."""

    def cells(parents: list[int]) -> np.ndarray:
        return (group << len(parents) | _joint_state(values, parents)) << 1 | values[place]

    def counts(cell: np.ndarray, parents: int) -> np.ndarray:
        return np.bincount(cell, weight, groups << parents + 1).reshape(-1, 2)

    def score(cell: np.ndarray, parents: int) -> float:
        table = counts(cell, parents)
        return float(betaln(*(table[table.any(axis=1)].T + 1)).sum())

    parents: list[int] = []
    best = score(cells(parents), 0)
    while len(parents) < _MOST_PARENTS and (candidates := [other for other in earlier if other not in parents]):
        cell = cells(parents)
        widened = cell >> 1 << 2 | cell & 1
        scores = [score(widened + 2 * values[other], len(parents) + 1) for other in candidates]
        if max(scores) <= best + 1e-9:
            break
        best, parents = max(scores), [*parents, candidates[int(np.argmax(scores))]]
    table = counts(cells(parents), len(parents)).reshape(groups, -1, 2)
    # A thin group leans on the table of all groups together, and a thin row of that on the node's overall share.
    chance = (table[..., 1].sum() + 0.5) / (table.sum() + 1)
    for prior, rows in ((1.0, table.sum(axis=0)), (_PRIOR_ROWS, table)):
        chance = (rows[..., 1] + prior * chance) / (rows.sum(axis=-1) + prior)
    return Node(place, parents, chance)


def _joint_state(values: np.ndarray, parents: list[int]) -> np.ndarray:
    state = np.zeros(values.shape[1:], np.int8)
    for parent in parents:
        state = state << 1 | values[parent]
    return state
