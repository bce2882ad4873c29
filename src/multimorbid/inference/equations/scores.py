"""The joint distribution of the scores over a person's possible futures, by its first two moments.

New onsets make the counts vary, and by more than chance, as each raises the rates of others. The exponentials of the
damped counts are taken as jointly log-normal, which is exact for coefficients of 0, 1 and 2 on a positive count.
"""

from typing import NamedTuple

import numpy as np

from multimorbid.inference.wiring import plain

_GENERATIONS = 3
_LEAST_VARIANCE = 1e-4  # Keeps a slope between two points clear of rounding.


class Moments(NamedTuple):
    """At the middle of a step. Each is scores × people, or scores × scores × people."""

    counts: np.ndarray
    centre: np.ndarray
    covariance: np.ndarray
    """These two are of the damped counts."""
    jump: np.ndarray
    """What a unit of weight adds to each damped count, when a condition begins."""
    feedback: np.ndarray
    """What a unit more of the second count adds to the first, through the onsets of this step."""
    clumping: np.ndarray
    """The covariance of the counts that this step's feedback has added."""


class ScoreModel:
    def __init__(self, weights: np.ndarray, effects: np.ndarray, bounds: np.ndarray) -> None:
        """`weights` is stages × conditions × scores, `effects` outcomes × scores, and `bounds` the stages' years."""
        self.weights, self.effects, self.count = plain(weights), plain(effects), effects.shape[1]
        self.pairs = np.triu_indices(self.count)
        self.counts = _Sum(weights)
        self._powers = _Sum(np.concatenate([weights[..., None] * weights[..., None, :], weights[..., None] ** 3], -1))
        self._responses = _Sum(weights[..., None] * effects[:-1, None])
        sizes = np.abs(weights).reshape(len(weights) * weights.shape[1], self.count)
        self._typical_weight = plain(((sizes**3).sum(axis=0) + 1e-9) / ((sizes**2).sum(axis=0) + 1e-9))[:, None]
        lasts = weights[-1].any(axis=0)
        self.lasting = plain(np.outer(lasts, lasts))[..., None]
        self.lasts, self._recent = plain(lasts)[:, None], np.flatnonzero(~lasts & weights.any(axis=(0, 1)))
        windows = np.abs(weights[..., self._recent]).sum(axis=1).argmax(axis=0)
        later, self._lags = _lags(bounds[windows], bounds[windows + 1])
        self._later = plain(np.tile(lasts, (self.count, 1)))[..., None]
        self._later[np.ix_(self._recent, self._recent)] = later[..., None]

    def on_pairs(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The rows that give leftᵀ V right, for rows of each, when applied to the `pairs` of a symmetric V."""
        one, other = self.pairs
        return plain((left[:, one] * right[:, other] + left[:, other] * right[:, one]) / (1 + (one == other)))

    def jump(self, slope: np.ndarray) -> np.ndarray:
        return np.log(1 + slope * self._typical_weight) / self._typical_weight

    def moments(
        self,
        held: np.ndarray,
        swings: np.ndarray,
        stock: np.ndarray,
        free: np.ndarray,
        newest: np.ndarray,
        clumped: np.ndarray,
    ) -> Moments:
        """`stock` (conditions × stages × people) has the chances of new conditions, and `newest` those of this step.

        `held` and `swings` have the mean and variance over the step of the counts that each person started with, and
        `clumped` the clumping of earlier steps.
        """
        total = 1 - free
        counts = held + self.counts(total, {window: stock[:, window] for window in self.counts.windows})
        powers = self._powers(total * free, {window: stock[:, window] * free for window in self._powers.windows})
        chance, cubes = powers[:, :-1], powers[:, -1]
        earlier, by_chance = chance + clumped, np.abs(_diagonal(chance)) + _LEAST_VARIANCE
        variance = np.abs(_diagonal(earlier)) + _LEAST_VARIANCE
        # The skew grows with the variance as a negative binomial's does.
        mean, slope = _two_points(counts, variance, cubes / by_chance * (2 * variance / by_chance - 1))
        feedback = self._responses(newest, {window: stock[:, window] for window in self._responses.windows}) * slope
        covariance = earlier
        for _ in range(_GENERATIONS):
            clumping = self._clumping(feedback, covariance, chance)
            covariance = earlier + clumping
        _diagonal(covariance)[:] += swings
        covariance = np.log(np.maximum(1 + covariance * slope * slope[:, None], 0.2))
        return Moments(
            counts, np.log(mean) - _diagonal(covariance) / 2, covariance, self.jump(slope), feedback, clumping
        )

    def _clumping(self, feedback: np.ndarray, covariance: np.ndarray, chance: np.ndarray) -> np.ndarray:
        """The covariance from pairs of onsets, of which the later was made likelier by what went with the earlier."""
        pairs, recent = np.einsum("abp,bcp->acp", feedback, covariance) * self._later, self._recent
        if len(recent):
            among, sizes = np.ix_(recent, recent), _diagonal(chance)[recent] + 1e-9
            # What the earlier did to the later depends on the window that it was in then, and not on that of now.
            ordered = pairs[among] + np.einsum("abp,abc->acp", feedback[among], self._lags) * sizes
            # A recent onset counts in the lasting scores too.
            pairs[:, recent] = np.einsum("sap,acp->scp", chance[:, recent] / sizes, ordered)
        return pairs + pairs.swapaxes(0, 1)


def _lags(begins: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For an onset in window a and one in c: the chance that the first is the later, and a × b × c, the chance that it
    came while the second was in b. From that is taken the first chance where b is c, which is counted already.
    """

    years = np.concatenate([[0], begins, ends])[:, None, None]
    areas = [np.maximum(c - a[:, None] - years, 0) ** 2 / 2 for c in (ends, begins) for a in (begins, ends)]
    beyond = (areas[0] - areas[1] - areas[2] + areas[3]) / np.outer(ends - begins, ends - begins)
    within = (beyond[1 : 1 + len(ends)] - beyond[1 + len(ends) :]).swapaxes(0, 1)
    return beyond[0], plain(within - beyond[0][:, None] * np.eye(len(ends)))


def settled(surprise: np.ndarray, feedback: np.ndarray) -> np.ndarray:
    """The change in the counts, once a `surprise` in them has fed back on itself."""
    change = surprise
    for _ in range(4):
        change = surprise + np.einsum("abp,bp->ap", feedback, change)
    return change


def _two_points(mean: np.ndarray, variance: np.ndarray, skew: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of exp(damped count) and its relative slope, by the two points that match the count's three moments."""
    half = np.sqrt(skew * skew / 4 + variance)
    above = half + skew / 2
    points = np.stack([mean + above, mean + above - 2 * half])
    high, low = (1 + np.maximum(points, 0)) / (1 - np.minimum(points, 0))
    slope = (high - low) / (2 * half)
    average = np.maximum(high - slope * above, low)
    return average, slope / average


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("aap->ap", matrices)


class _Sum:
    """Σ over conditions and stages of `values` × chances. Most values repeat, or are the same in every stage."""

    def __init__(self, values: np.ndarray) -> None:
        self._shape = values.shape[2:]
        flat = values.reshape(*values.shape[:2], np.prod(self._shape, dtype=int)).swapaxes(1, 2)
        self._lasting = _distinct(flat[-1])
        self.windows = {window: _distinct(more) for window, more in enumerate(flat[:-1] - flat[-1]) if more.any()}

    def __call__(self, total: np.ndarray, by_window: dict[int, np.ndarray]) -> np.ndarray:
        """From conditions × people: the chances in all stages, and in each of the `windows`."""
        rows, place = self._lasting
        sums = (rows @ total).take(place, axis=0)
        for window, (rows, place) in self.windows.items():
            sums += (rows @ by_window[window]).take(place, axis=0)
        return sums.reshape(*self._shape, total.shape[1])


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys = [row.tobytes() for row in rows + 0.0]
    indices = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    return plain(rows[[keys.index(key) for key in indices]]), np.array([indices[key] for key in keys], int)
