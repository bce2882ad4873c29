"""Which coefficients a fit has, and where each lies in its vector."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from multimorbid.network import Transitions
from multimorbid.network.terms import damped
from multimorbid.network.windows import LONG_STANDING
from multimorbid.progression.design.timing import Timing


@dataclass(frozen=True, eq=False)
class Structure:
    """Each transition in turn has its baseline, its scores, and a group of coefficients for each parent."""

    numbering: Transitions
    transitions: np.ndarray
    parents: Sequence[np.ndarray]
    """For each of those transitions, in rising order."""
    baseline: int
    modifiers: int
    """These two count the design's columns."""
    timing: Timing = field(default_factory=Timing)
    scores: np.ndarray = field(default_factory=lambda: np.zeros((0, 1, 1)))
    """Scores × nodes × stages: their weights, as in the network's `Scores`."""

    @property
    def free(self) -> int:
        """The coefficients of a transition that no edge owns."""
        return self.baseline + len(self.scores)

    @property
    def group(self) -> int:
        return self.modifiers + self.timing.windows

    @property
    def modifier_of(self) -> np.ndarray:
        """For each coefficient of a group, the modifier column that it multiplies. A window's is the intercept."""
        return np.append(np.arange(self.modifiers), np.zeros(self.timing.windows, np.int64))

    @cached_property
    def applies(self) -> np.ndarray:
        return self.timing.applies(self.modifiers)

    @cached_property
    def edge_starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.parents)])

    @cached_property
    def starts(self) -> np.ndarray:
        return self.edge_starts * self.group + np.arange(len(self.edge_starts)) * self.free

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    @property
    def edges(self) -> int:
        return int(self.edge_starts[-1])

    @cached_property
    def edge_parent(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int64), *self.parents])

    @cached_property
    def edge_owner(self) -> np.ndarray:
        """For each edge, the index of its transition in `transitions`."""
        return np.repeat(np.arange(len(self.parents)), np.diff(self.edge_starts))

    @property
    def edge_transition(self) -> np.ndarray:
        return self.transitions[self.edge_owner]

    @cached_property
    def free_indices(self) -> np.ndarray:
        """Transitions × free coefficients: where each lies in the vector."""
        return self.starts[:-1, None] + np.arange(self.free)

    @cached_property
    def edge_indices(self) -> np.ndarray:
        """Edges × the coefficients of a group."""
        first = np.arange(self.edges) * self.group + (self.edge_owner + 1) * self.free
        return first[:, None] + np.arange(self.group)

    @cached_property
    def tested(self) -> np.ndarray:
        """Edges × the coefficients of a group: those on which each is selected.

        Visits scramble the order of close onsets, so the first window directs no edge between conditions.
        """
        untested = np.where(self.edge_transition == self.numbering.death, self.timing.lagged, self.timing.apart)
        window = np.arange(self.group) - self.modifiers
        return (window < 0) | (window >= untested[:, None])

    def scores_of(self, present: np.ndarray) -> np.ndarray:
        """Rows × scores, from rows × nodes of conditions that are long-standing."""
        if not len(self.scores):
            return np.zeros((len(present), 0))
        return damped(present @ self.scores[:, :, LONG_STANDING].T)

    def ranks(self, values: np.ndarray) -> np.ndarray:
        """Each edge's rank, by its value, among those of its transition."""
        ranks = np.empty(len(values), np.int64)
        ranks[np.lexsort([values, self.edge_owner])] = np.arange(len(values))
        return ranks - self.edge_starts[self.edge_owner]

    def keeping(self, edges: np.ndarray) -> Self:
        """The same with only the edges that are marked."""
        marks = np.split(edges, self.edge_starts[1:-1])
        return replace(self, parents=[parents[kept] for parents, kept in zip(self.parents, marks, strict=True)])

    def shared_edges(self, other: "Structure") -> tuple[np.ndarray, np.ndarray]:
        """The indices, here and there, of the edges that both have."""
        mine, theirs = (each.edge_transition.astype(np.int64) * 2**16 + each.edge_parent for each in (self, other))
        _, here, there = np.intersect1d(mine, theirs, assume_unique=True, return_indices=True)
        return np.sort(here), there[np.argsort(here)]

    def indices_in(self, wider: "Structure") -> np.ndarray:
        """Where each coefficient lies in a structure that differs only by having more edges."""
        indices = np.empty(self.size, np.int64)
        indices[self.free_indices] = wider.free_indices
        indices[self.edge_indices] = wider.edge_indices[self.shared_edges(wider)[1]]
        return indices

    def carry(self, values: np.ndarray, source: "Structure") -> np.ndarray:
        """The coefficients of `source`, laid out for this structure. What is new has no effect."""
        carried = np.zeros(self.size)
        carried[self.free_indices[:, : self.baseline]] = values[source.free_indices[:, : self.baseline]]
        here, there = self.shared_edges(source)
        if len(here):
            groups, stages = values[source.edge_indices[there]], self.timing.in_order[: self.timing.windows]
            in_windows = groups @ (source.applies[stages] * (source.modifier_of == 0)).T
            windows = in_windows - groups[:, :1] * self.applies[stages, 0]
            carried[self.edge_indices[here]] = np.hstack([groups[:, : self.modifiers], windows])
        return carried
