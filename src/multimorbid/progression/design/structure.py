"""Which coefficients a fit has, and what a likelihood must offer to the solver."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol, Self

import numpy as np

Extra = Literal["burden", "count", "contacts"]
"""One more covariate: log(1 + conditions present), their plain number, or log(1 + days with a record last year)."""


@dataclass(frozen=True, eq=False)
class Structure:
    """The coefficients lie in one vector: for each transition its baseline, any extra, then a group for each parent."""

    transitions: np.ndarray
    parents: Sequence[np.ndarray]
    """For each of those transitions, in rising order."""
    baseline: int
    group: int
    extra: Extra | None = None

    @property
    def free(self) -> int:
        """The coefficients of a transition that no edge owns."""
        return self.baseline + (self.extra is not None)

    @cached_property
    def edge_starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.parents)])

    @cached_property
    def starts(self) -> np.ndarray:
        return self.edge_starts * self.group + np.arange(len(self.edge_starts)) * self.free

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def edge_parent(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int64), *self.parents])

    @cached_property
    def edge_owner(self) -> np.ndarray:
        """For each edge, the place of its transition in `transitions`."""
        return np.repeat(np.arange(len(self.parents)), np.diff(self.edge_starts))

    @property
    def edge_transition(self) -> np.ndarray:
        return self.transitions[self.edge_owner]

    @cached_property
    def free_places(self) -> np.ndarray:
        """Transitions × free coefficients: where each lies in the vector."""
        return self.starts[:-1, None] + np.arange(self.free)

    @cached_property
    def edge_places(self) -> np.ndarray:
        """Edges × the coefficients of a group."""
        first = np.arange(len(self.edge_owner)) * self.group + (self.edge_owner + 1) * self.free
        return first[:, None] + np.arange(self.group)

    def ranks(self, values: np.ndarray) -> np.ndarray:
        """Each edge's place, by its value, among those of its transition."""
        ranks = np.empty(len(values), np.int64)
        ranks[np.lexsort([values, self.edge_owner])] = np.arange(len(values))
        return ranks - self.edge_starts[self.edge_owner]

    def keeping(self, edges: np.ndarray) -> Self:
        """The same with only the edges that are marked."""
        marks = np.split(edges, self.edge_starts[1:-1])
        return replace(self, parents=[parents[kept] for parents, kept in zip(self.parents, marks, strict=True)])

    def carry(self, values: np.ndarray, source: "Structure") -> np.ndarray:
        """A vector of `source`, which has the same transitions, laid out for this one. What is new is zero."""
        carried = np.zeros(self.size)
        carried[self.free_places[:, : self.baseline]] = values[source.free_places[:, : self.baseline]]
        mine, theirs = (each.edge_owner * 2**16 + each.edge_parent for each in (self, source))
        _, here, there = np.intersect1d(mine, theirs, assume_unique=True, return_indices=True)
        carried[self.edge_places[here]] = values[source.edge_places[there]]
        return carried


def extra_values(extra: Extra | None, levels: np.ndarray) -> np.ndarray:
    return levels.astype(float) if extra == "count" else np.log1p(levels.astype(float))


class Objective(Protocol):
    """A log-likelihood that is a sum of blocks, each with coefficients of its own."""

    structure: Structure
    blocks: np.ndarray
    """Block b has the transitions from `blocks[b]` up to `blocks[b + 1]`."""

    def score(self, coefficients: np.ndarray, wanted: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood of each block, and the gradient. Only the `wanted` blocks need be right."""

    def information(self, coefficients: np.ndarray, wanted: Sequence[int]) -> Iterable[np.ndarray]:
        """For each wanted block, a close estimate of the negative Hessian."""

    def group_scores(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        """The gradient within each of `groups` random groups of people."""


class Likelihood(Protocol):
    def on(self, structure: Structure) -> Objective: ...

    def rough(self) -> "Likelihood | None":
        """That of a sample of the people, if it is much cheaper."""
