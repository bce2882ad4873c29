"""A panel with too many conditions for the joint process: each is a two-state process of its own between visits.

A parent with hazard ratio r, present with chance p, multiplies the rate by 1 + p (r - 1). That chance follows the
parent's own fitted rates from the last visit. Using the next visit too would let a child's onset seem to be led to by
its own consequences.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import exprel

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.cohort.sex import can_have, who_can_have
from multimorbid.compute import Part, derive, sum_over_shards
from multimorbid.network import FASTEST_RATE, rates_from
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact.counts import CohortCounts
from multimorbid.progression.likelihood.exact.poisson import parts_of
from multimorbid.progression.likelihood.panel import PanelRates
from multimorbid.progression.likelihood.panel.intervals import flags_of, visit_gaps
from multimorbid.progression.likelihood.panel.joint import UNMODELLED_RATE

_CELLS_AT_ONCE = 2**17
_HALVES, _END = 2, 2
_AT_THE_CAP = FASTEST_RATE * (1 - 1e-9)


class Intervals(NamedTuple):
    """Each has the intervals between visits along its last axis."""

    fixed: np.ndarray
    cell: np.ndarray
    sex: np.ndarray
    draw: np.ndarray
    years: np.ndarray
    dies: np.ndarray
    before: np.ndarray
    """For each node, the chance of having it at the start."""
    during: np.ndarray
    """The same in the first half, in the second half, and at the end."""
    after: np.ndarray
    """The flags at the end, -1 if unknown."""


def _course(before: np.ndarray, rates: np.ndarray, years: np.ndarray) -> np.ndarray:
    """`during`, from rates of onset and remission × halves."""
    moments, chance = [], before
    for onset, remission in zip(*rates, strict=True):
        lasting, turnover = onset / (onset + remission), (onset + remission) * years / 2
        moments.append(lasting + (chance - lasting) * exprel(-turnover))
        chance = lasting + (chance - lasting) * np.exp(-turnover)
    return np.array([*moments, chance], np.float32)


def _intervals(shard: Shard, frame: Frame, counts: CohortCounts, with_death: bool, seed: int) -> Intervals:
    """Until there is a fit, each condition follows its crude rates."""
    gaps, flags, ages = visit_gaps(shard, with_death), flags_of(shard, frame), shard.visits.age
    onset, remission = (counts.crude_rates()[kind] for kind in (frame.transitions.onsets, frame.transitions.remissions))
    lasting = onset / (onset + remission)
    # Changes that are undone before the next visit are missed by the crude rates.
    usual = np.median(gaps.years[gaps.arrives]) if gaps.arrives.any() else 1.0
    speed = -np.log1p(-np.minimum((onset + remission) * usual, 0.95)) / usual

    latest = np.maximum.accumulate(np.where(flags >= 0, np.arange(len(flags), dtype=np.int32)[:, None], -1))[gaps.visit]
    known = (latest >= 0) & (owners(shard.visits.offsets)[latest] == gaps.person[:, None])
    fading = np.exp(-speed * (gaps.start[:, None] - ages[latest]).clip(0))
    before = np.where(known, lasting + (np.take_along_axis(flags, latest, 0) - lasting) * fading, counts.prevalence())
    sex = frame.sexes(shard)[gaps.person]
    allowed, before = who_can_have(sex, frame.limited_to).T, before.T.astype(np.float32, order="C")
    rates = np.array([[share * speed] * _HALVES for share in (lasting, 1 - lasting)])[..., None]
    return Intervals(
        frame.fixed_from(shard, gaps.person, gaps.start).T,
        frame.grid.cells(gaps.start + gaps.years / 2, shard.birth[gaps.person]),
        sex,
        shard.uniform(seed, "progression folds")[gaps.person],
        gaps.years,
        gaps.dies,
        before,
        np.ascontiguousarray(_course(before, rates, gaps.years) * allowed),
        np.where(gaps.arrives[:, None], np.roll(flags, -1, axis=0)[gaps.visit], -1).T.astype(np.int8, order="C"),
    )


@dataclass(eq=False)
class TwoStatePanel:
    frame: Frame
    parts: Sequence[Part[Intervals]]

    @classmethod
    def of(cls, cohort: Cohort, frame: Frame, counts: CohortCounts, with_death: bool, seed: int) -> Self:
        return cls(frame, derive(_intervals, parts_of(cohort), frame, counts, with_death, seed, keep=True))

    def on(self, structure: Structure) -> "TwoStateRates":
        return TwoStateRates(self, structure)

    def follow(self, structure: Structure, coefficients: np.ndarray) -> None:
        """From now on, let the parents follow these rates between visits."""
        self.parts = derive(_following, self.parts, _Model(self.frame, structure), coefficients, keep=True)


class TwoStateRates(PanelRates):
    """A block is one condition's onset and remission, or death."""

    def __init__(self, likelihood: TwoStatePanel, structure: Structure) -> None:
        self.structure, self._panel, self._model = structure, likelihood, _Model(likelihood.frame, structure)
        self.blocks = self._model.blocks

    def score(
        self, coefficients: np.ndarray, wanted: Sequence[int], roughly: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        return sum_over_shards(_score, self._panel.parts, self._model, coefficients, wanted, label="Gradient")

    def information(
        self, coefficients: np.ndarray, wanted: Sequence[int], roughly: bool = False
    ) -> tuple[np.ndarray, ...]:
        return sum_over_shards(_information, self._panel.parts, self._model, coefficients, wanted, label="Curvature")

    def group_scores(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        return sum_over_shards(_group_scores, self._panel.parts, self._model, coefficients, groups, label="Folds")


class _Rates(NamedTuple):
    """Those of one block in some intervals."""

    block: int
    rows: slice
    some: Intervals
    rates: np.ndarray
    """Onset and remission × moments."""
    baseline: np.ndarray
    modifiers: np.ndarray
    features: dict[int, tuple[np.ndarray, np.ndarray]]
    """For onset (0) or remission (1), at each moment: the scores, and each parent's share of the rate."""


class _Fit(NamedTuple):
    """An interval's gradient is its `residual` × its column of `slopes`."""

    log_likelihood: float
    residual: np.ndarray
    weight: np.ndarray
    """The expected square of the residual."""
    slopes: np.ndarray


class _Model:
    def __init__(self, frame: Frame, structure: Structure) -> None:
        self.frame, self.structure = frame, structure
        changing = frame.transitions.node[structure.transitions]
        self.blocks = np.flatnonzero(np.diff(changing, prepend=-1, append=-1))
        self.nodes, self.starts = changing[self.blocks[:-1]], structure.starts[self.blocks]

    def rates(self, intervals: Intervals, coefficients: np.ndarray, wanted: Sequence[int]) -> Iterator[_Rates]:
        structure, is_remission = self.structure, self.frame.transitions.is_remission
        at_once = max(_CELLS_AT_ONCE // np.diff(self.starts).max(), 256)
        for start in range(0, len(intervals.years), at_once):
            rows = slice(start, start + at_once)
            some = Intervals(*(values[..., rows] for values in intervals))
            baseline, modifiers = (np.ascontiguousarray(each.T) for each in self.frame.columns(some.fixed.T, some.cell))
            all_scores = np.array([structure.scores_of(chances.T).T for chances in some.during])
            for block in wanted:
                moments = _HALVES + (self.nodes[block] == self.frame.nodes)  # Death is seen at its exact time.
                rates, features = np.full((2, moments, len(some.years)), UNMODELLED_RATE), {}
                for member in range(*self.blocks[block : block + 2]):
                    own, scores = coefficients[slice(*structure.starts[member : member + 2])], all_scores[:moments]
                    ratios = np.exp(own[structure.free :].reshape(-1, structure.group) @ modifiers)
                    present = some.during[:moments, structure.parents[member]]
                    shares = present * ratios
                    factors = shares - present + 1
                    shares /= factors
                    log_rate = own[: structure.baseline] @ baseline + own[structure.baseline : structure.free] @ scores
                    kind = int(is_remission[structure.transitions[member]])
                    rates[kind] = np.maximum(rates_from(log_rate + np.log(factors.prod(axis=1))), UNMODELLED_RATE)
                    features[kind] = scores, shares
                yield _Rates(block, rows, some, rates, baseline, modifiers, features)

    def fit(self, found: _Rates) -> _Fit:
        node = self.nodes[found.block]
        if node == self.frame.nodes:
            fit = _death(found.some, found.rates[0])
        else:
            fit = _flag(found.some, node, self.frame.limited_to[node], found.rates)
        slopes, by_log_rate = [], fit.slopes * (found.rates[: len(fit.slopes)] < _AT_THE_CAP)
        for kind, features in found.features.items():
            scores, shares = (np.einsum("mn,mfn->fn", by_log_rate[kind], each) for each in features)
            by_parent = (shares[:, None] * found.modifiers).reshape(-1, shares.shape[1])
            slopes += [by_log_rate[kind].sum(axis=0) * found.baseline, scores, by_parent]
        return fit._replace(slopes=np.vstack(slopes))


def _death(some: Intervals, rates: np.ndarray) -> _Fit:
    """Its slopes, like those of `_flag`, are in each log rate."""
    expected, ones = rates[:_HALVES] * some.years / 2, np.ones(len(some.years))
    return _Fit(np.log(rates[_END, some.dies]).sum() - expected.sum(), ones, ones, np.array([[*-expected, some.dies]]))


def _flag(some: Intervals, node: int, limited_to: int, rates: np.ndarray) -> _Fit:
    """Over each half, the chance x goes to x e + π (1 - e), where π = a / (a + b) and e = exp(-(a + b) t)."""
    after, years, speed = some.after[node], some.years / 2, rates.sum(axis=0)
    lasting, moved = rates / speed, -np.expm1(-speed * years)
    present = some.before[node].astype(float)
    absent, slopes = 1 - present, np.zeros(rates.shape)
    for half in range(_HALVES):
        stays, shifting = 1 - moved[half], lasting[0, half] * lasting[1, half] * moved[half]
        slopes *= stays
        slopes[:, half] = rates[:, half] * (lasting[0, half] - present) * stays * years + [shifting, -shifting]
        present, absent = (present, absent) * stays + lasting[:, half] * moved[half] + 1e-300
    seen = (after >= 0) & can_have(some.sex, limited_to) & (some.years > 0)
    chance = np.where(after == 1, present, absent)
    return _Fit(np.log(chance[seen]).sum(), seen * (2 * after - 1) / chance, seen / (present * absent), slopes)


def _following(intervals: Intervals, model: _Model, coefficients: np.ndarray) -> Intervals:
    during, conditions = intervals.during.copy(), np.flatnonzero(model.nodes < model.frame.nodes).tolist()
    for block, rows, some, rates, *_ in model.rates(intervals, coefficients, conditions):
        node = model.nodes[block]
        allowed = can_have(some.sex, model.frame.limited_to[node])
        during[:, node, rows] = _course(some.before[node], rates, some.years) * allowed
    return intervals._replace(during=during)


def _score(
    intervals: Intervals, model: _Model, coefficients: np.ndarray, wanted: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    log_likelihood, gradient = np.zeros(len(model.nodes)), np.zeros(len(coefficients))
    for found in model.rates(intervals, coefficients, wanted):
        fit = model.fit(found)
        log_likelihood[found.block] += fit.log_likelihood
        gradient[slice(*model.starts[found.block :][:2])] += fit.slopes @ fit.residual
    return log_likelihood, gradient


def _information(
    intervals: Intervals, model: _Model, coefficients: np.ndarray, wanted: Sequence[int]
) -> tuple[np.ndarray, ...]:
    sizes = np.diff(model.starts)
    information = {block: np.zeros((sizes[block], sizes[block])) for block in wanted}
    for found in model.rates(intervals, coefficients, wanted):
        fit = model.fit(found)
        weighted = fit.slopes * np.sqrt(fit.weight)
        information[found.block] += weighted @ weighted.T
    return tuple(information.values())


def _group_scores(intervals: Intervals, model: _Model, coefficients: np.ndarray, groups: int) -> np.ndarray:
    gradients, group_of = np.zeros((groups, len(coefficients))), (intervals.draw * groups).astype(int)
    for found in model.rates(intervals, coefficients, range(len(model.nodes))):
        fit, members = model.fit(found), np.equal.outer(range(groups), group_of[found.rows])
        gradients[:, slice(*model.starts[found.block :][:2])] += (members * fit.residual) @ fit.slopes.T
    return gradients
