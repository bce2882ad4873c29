"""The paper's C_L and A_L: how many known pairs of conditions the clusters and their links recover."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

PERMUTATIONS = 1_000  # As in the paper.
_NEVER = np.iinfo(np.int16).max


@dataclass(frozen=True)
class PairList:
    """Known pairs, by the cohort's names for conditions. In a directed list the first leads to the second."""

    name: str
    pairs: Iterable[Sequence[str]]
    directed: bool = False

    def among(self, conditions: list[str]) -> np.ndarray:
        """The distinct pairs of two different ones of these conditions, as indices into them."""
        index = {condition: at for at, condition in enumerate(conditions)}
        found = np.array([(index[a], index[b]) for a, b in self.pairs if a != b and a in index and b in index], int)
        found = found.reshape(-1, 2)
        return np.unique(found if self.directed else np.sort(found, axis=1), axis=0)


class SmallestTops(NamedTuple):
    """The smallest L at which a pair of conditions is recovered, and at which one condition brings a pair into play."""

    both: np.ndarray
    either: np.ndarray

    def scores(self, pairs: np.ndarray, tops: Sequence[int]) -> np.ndarray:
        first, second = pairs.T
        recovered, in_play = self.both[first, second], np.minimum(self.either[first], self.either[second])
        top = np.minimum(tops, len(self.either))[:, None]
        return (recovered <= top).sum(axis=1) / np.maximum((in_play <= top).sum(axis=1), 1)


def tops_for_clusters(weights: np.ndarray) -> SmallestTops:
    """For C_L: both conditions are among the top L of one cluster."""
    return tops_for_links(weights, np.arange(len(weights)).repeat(2).reshape(-1, 2), directed=True)


def tops_for_links(weights: np.ndarray, links: np.ndarray, directed: bool) -> SmallestTops:
    """For A_L: the first is among the top L of a link's source, and the second of its target."""
    order = np.argsort(np.argsort(-weights, axis=1, kind="stable"), axis=1) + 1
    order = np.where(weights > 0, order, _NEVER).astype(np.int16)
    both = np.full((weights.shape[1],) * 2, _NEVER, np.int16)
    for source, target in links:
        np.minimum(both, np.maximum.outer(order[source], order[target]), out=both)
    return SmallestTops(
        both if directed else np.minimum(both, both.T), order[links.ravel()].min(axis=0, initial=_NEVER)
    )


def against_permutations(smallest: SmallestTops, pairs: np.ndarray, tops: Sequence[int], seed: int) -> pd.DataFrame:
    """The score at each L, and its distribution when the conditions' labels are permuted."""
    random = np.random.default_rng([seed, 3])
    value = smallest.scores(pairs, tops)
    null = np.array(
        [smallest.scores(random.permutation(len(smallest.either))[pairs], tops) for _ in range(PERMUTATIONS)]
    )
    low, high = np.quantile(null, [0.025, 0.975], axis=0)
    return pd.DataFrame(
        {
            "top": tops,
            "value": value,
            "null_mean": null.mean(axis=0),
            "null_low": low,
            "null_high": high,
            "p_value": (1 + (null >= value).sum(axis=0)) / (1 + PERMUTATIONS),
        }
    )
