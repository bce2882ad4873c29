"""Empirical Bayes: what a population of noisy estimates says about each of its members.

Every array has members along its first axis, then any axes of separate problems, then the dimensions of one value.
"""

from typing import NamedTuple, Self

import numpy as np

_SPREAD, _SPREAD_WORTH = 0.3, 2
"""Before the data, members are taken to differ by a typical standard error or at most this, as if two had been seen."""
_MEAN_SPREAD = 1.5
"""Of the population's mean, before the data: as wide as the prior of any one log ratio."""
_EM_STEPS = 40
"""A fixed number, so that the time is bounded. EM is slow only where the likelihood of the spread is flat."""
_FAMILY_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8)
"""Of the spread, the shares that may be common to a family. The likeliest is taken."""


class Normal(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray

    def given(self, evidence: "Evidence") -> "Normal":
        covariance = self.covariance @ evidence.gain(self.covariance)
        return Normal(
            self.mean + _times(covariance, evidence.weighted - _times(evidence.precision, self.mean)), covariance
        )


class Evidence(NamedTuple):
    """A normal likelihood, which may say nothing in some directions."""

    precision: np.ndarray
    weighted: np.ndarray
    """The precision times the estimate."""

    def of(self, members: np.ndarray) -> Self:
        return type(self)(self.precision[members], self.weighted[members])

    def gain(self, covariance: np.ndarray) -> np.ndarray:
        return np.linalg.inv(np.eye(self.weighted.shape[-1]) + self.precision @ covariance)

    def through(self, covariance: np.ndarray) -> tuple[Self, float]:
        """The evidence about what each value deviates from, with this covariance; and the log of its support."""
        gain = self.gain(covariance)
        weighted = _times(gain, self.weighted)
        support = (self.weighted * _times(covariance, weighted)).sum() + np.linalg.slogdet(gain)[1].sum()
        return type(self)(gain @ self.precision, weighted), support / 2

    def by_family(self, family: np.ndarray) -> Self:
        totals = [np.zeros((family.max() + 1, *values.shape[1:])) for values in self]
        for total, values in zip(totals, self, strict=True):
            np.add.at(total, family, values)
        return type(self)(*totals)

    def of_others(self, family: np.ndarray) -> Self:
        """For each member, that of the rest of its family."""
        return type(self)(*(total - own for total, own in zip(self.by_family(family).of(family), self, strict=True)))


def spread_of(evidence: Evidence, around_zero: bool) -> np.ndarray:
    """The covariance of the members' true values, by EM."""
    count, identity = len(evidence.weighted), np.eye(evidence.weighted.shape[-1])
    population = Normal(np.zeros(evidence.weighted.shape[1:]), _MEAN_SPREAD**2 * identity)
    assumed = identity / evidence.precision.mean(axis=0).clip(_SPREAD**-2)
    for _ in range(_EM_STEPS):
        members = population.given(evidence)
        mean = members.mean.sum(axis=0) / (count + (_SPREAD / _MEAN_SPREAD) ** 2) * (not around_zero)
        offsets = members.mean - mean
        squares = (offsets[..., None] * offsets[..., None, :] + members.covariance).sum(axis=0)
        population = Normal(mean, (squares + _SPREAD_WORTH * assumed) / (count + _SPREAD_WORTH))
    return population.covariance


def from_the_others(evidence: Evidence, family: np.ndarray | None = None) -> Normal:
    """Each member's prior, given all the other members, and above all those of its own family.

    Its own evidence is left out, so that it is not counted twice.
    """
    spread, shares = spread_of(evidence, around_zero=False), (0.0,) if family is None else _FAMILY_SHARES
    family = np.arange(len(evidence.weighted)) if family is None else np.unique(family, return_inverse=True)[1]
    overall = Normal(np.zeros(spread.shape[:-1]), _MEAN_SPREAD**2 * np.eye(spread.shape[-1]))
    everybody = np.zeros(family.max() + 1, int)

    def with_share(share: float) -> tuple[float, Normal]:
        members, first = evidence.through((1 - share) * spread)
        families, second = members.by_family(family).through(share * spread)
        third = families.by_family(everybody).through(overall.covariance)[1]
        mean, covariance = overall.given(families.of_others(everybody))
        mean, covariance = Normal(mean[family], covariance[family] + share * spread).given(members.of_others(family))
        return first + second + third, Normal(mean, covariance + (1 - share) * spread)

    return max(map(with_share, shares), key=lambda fit: fit[0])[1]


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]
