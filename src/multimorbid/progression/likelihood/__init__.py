"""The log-likelihood of a structure, with its gradient and information, as sums over shards."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from multimorbid.progression.design.structure import Structure
from multimorbid.progression.optimise.prior import Prior


class Objective(Protocol):
    """A log-likelihood that is a sum of blocks, each with coefficients of its own."""

    structure: Structure
    blocks: np.ndarray
    """Block b has the transitions from `blocks[b]` up to `blocks[b + 1]`."""

    rescales: bool
    """Whether `rescaled` does anything."""

    @property
    def has_rough_score(self) -> bool:
        """Whether a score from a sample of the people is much cheaper."""

    @property
    def has_pilot(self) -> bool:
        """Whether, for want of such a sample, a rough score comes from one that is good only for finding a start."""

    def score(
        self, coefficients: np.ndarray, wanted: Sequence[int], roughly: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood of each block, and the gradient. Only the `wanted` blocks need be right."""

    def information(
        self, coefficients: np.ndarray, wanted: Sequence[int], roughly: bool = False
    ) -> Iterable[np.ndarray]:
        """For each wanted block, a close estimate of the negative Hessian: or `roughly`, for steps alone."""

    def rescaled(self, information: np.ndarray, block: slice, gradient: np.ndarray) -> np.ndarray:
        """A block's information, from a sample or a nearby point, made to agree with what the gradient tells of it."""

    def levelled(
        self, at: np.ndarray, wanted: Sequence[int], fit: np.ndarray, gradient: np.ndarray, prior: Prior
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move the `wanted` intercepts in `at` to their best, if the score there follows from this one, and give it."""

    def growth(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """For each coefficient, the ratio of the events that two gradients expect while its flag is on."""

    def group_scores(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        """The gradient within each of `groups` random groups of people."""


class Likelihood(Protocol):
    def on(self, structure: Structure) -> Objective: ...
