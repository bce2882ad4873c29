"""The terms that a log rate is the sum of. Each is plain data: rows of coefficients, each owned by a transition."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numba.extending import register_jitable

from multimorbid.network.windows import ABSENT, FIRST_WINDOW, stage_count


class Situations(NamedTuple):
    """People at some moment, a row each. One row of `stages` may serve for all."""

    baseline: np.ndarray
    modifiers: np.ndarray
    """These two are the design's columns."""
    stages: np.ndarray
    """Of each condition."""


@dataclass(frozen=True, eq=False)
class Term:
    transition: np.ndarray
    """For each row of coefficients, in rising order."""
    coefficients: np.ndarray

    whole_numbers: ClassVar[tuple[str, ...]] = ("transition",)

    def __len__(self) -> int:
        return len(self.transition)

    def log_ratios(self, situations: Situations) -> np.ndarray:
        """Situations × rows of coefficients: what each row adds to its transition's log rate."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Baseline(Term):
    """The log rate of someone with no conditions. It has a row for every transition."""

    @classmethod
    def of(cls, coefficients: np.ndarray) -> Self:
        return cls(np.arange(len(coefficients)), coefficients)

    def log_ratios(self, situations: Situations) -> np.ndarray:
        return situations.baseline @ self.coefficients.T


@dataclass(frozen=True, eq=False)
class Parents(Term):
    """A row for each edge: its lasting effect on each modifier column, then its excess in each window."""

    parent: np.ndarray
    windows: int = 0

    whole_numbers = ("transition", "parent")

    @property
    def lasting(self) -> np.ndarray:
        """Edges × modifier columns. It applies in every stage but absence."""
        return self.coefficients[:, : self.coefficients.shape[1] - self.windows]

    @property
    def excess(self) -> np.ndarray:
        """Edges × stages: what is added to the lasting log ratio."""
        return np.pad(self.coefficients[:, self.lasting.shape[1] :], [(0, 0), (FIRST_WINDOW, 0)])

    def log_ratios(self, situations: Situations) -> np.ndarray:
        stages = situations.stages[:, self.parent]
        lasting = situations.modifiers @ self.lasting.T * (stages != ABSENT)
        return lasting + self.excess[np.arange(len(self)), stages] if self.windows else lasting


@register_jitable
def damped(count: Any) -> Any:
    """log(1 + count), and its mirror image below zero. A gamma frailty's posterior mean grows in just this way."""
    return np.sign(count) * np.log1p(np.abs(count))


@dataclass(frozen=True, eq=False)
class Scores(Term):
    """Weighted counts of a person's conditions, which stand for unseen liabilities and for recent diagnoses.

    It has a row for every transition, with a coefficient on each `damped` count.
    """

    weights: np.ndarray
    """Scores × conditions × stages."""

    @classmethod
    def of(cls, coefficients: np.ndarray, weights: np.ndarray) -> Self:
        return cls(np.arange(len(coefficients)), coefficients, weights)

    def counts(self, stages: np.ndarray) -> np.ndarray:
        """Rows of stages × scores."""
        by_stage = enumerate(np.moveaxis(self.weights, 2, 0))
        return np.sum([(stages == stage) @ weights.T for stage, weights in by_stage], axis=0)

    def log_ratios(self, situations: Situations) -> np.ndarray:
        return damped(self.counts(situations.stages)) @ self.coefficients.T


def whenever_present(weights: np.ndarray, windows: tuple[float, ...]) -> np.ndarray:
    """Scores' weights that are the same in every stage, from scores × conditions."""
    return weights[:, :, None] * (np.arange(stage_count(windows)) != ABSENT)


@dataclass(frozen=True, eq=False)
class Interactions(Term):
    """What is added while all of several parents are present. Only the classic CTBN has these."""

    members: np.ndarray
    """Rows × conditions: 1 for each of those parents."""

    whole_numbers = ("transition", "members")

    @classmethod
    def of(cls, effects: list[tuple[int, tuple[int, ...], float]], conditions: int) -> Self:
        """From the transition, parents and log ratio of each."""
        effects = sorted(effects, key=lambda effect: effect[0])
        members = np.array([np.isin(range(conditions), parents) for _, parents, _ in effects], np.int64)
        transitions, log_ratios = (np.array([effect[column] for effect in effects]) for column in (0, 2))
        return cls(transitions.astype(np.int64), log_ratios.reshape(-1, 1), members.reshape(-1, conditions))

    def log_ratios(self, situations: Situations) -> np.ndarray:
        return ((situations.stages == ABSENT) @ self.members.T == 0) * self.coefficients.T
