"""A panel with too many conditions for the joint process: each is a two-state process of its own between visits.

A parent enters by the share of the interval that it is expected to be present, given only the visits so far. Using the
next visit too would let a child's onset seem to be led to by its own consequences.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import exprel

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.cohort.sex import can_have, who_can_have
from multimorbid.compute import Part, derive, sum_over_shards
from multimorbid.network import rates_from
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact.counts import CohortCounts
from multimorbid.progression.likelihood.exact.poisson import parts_of
from multimorbid.progression.likelihood.panel import PanelRates
from multimorbid.progression.likelihood.panel.intervals import flags_of, visit_gaps
from multimorbid.progression.likelihood.panel.joint import UNMODELLED_RATE

_CELLS_AT_ONCE = 2**19


class Intervals(NamedTuple):
    fixed: np.ndarray
    cell: np.ndarray
    sex: np.ndarray
    draw: np.ndarray
    years: np.ndarray
    dies: np.ndarray
    before: np.ndarray
    """Intervals × nodes: the chance of having each at the start."""
    during: np.ndarray
    after: np.ndarray
    """The flags at the end, -1 if unknown."""


def _intervals(shard: Shard, frame: Frame, counts: CohortCounts, with_death: bool, seed: int) -> Intervals:
    gaps, flags, ages = visit_gaps(shard, with_death), flags_of(shard, frame), shard.visits.age
    onset, remission = counts.crude_rates()[:-1].reshape(2, -1)
    lasting = onset / (onset + remission)
    # Changes that are undone before the next visit are missed by the crude rates.
    usual = np.median(gaps.years[gaps.arrives]) if gaps.arrives.any() else 1.0
    speed = -np.log1p(-np.minimum((onset + remission) * usual, 0.95)) / usual

    latest = np.maximum.accumulate(np.where(flags >= 0, np.arange(len(flags), dtype=np.int32)[:, None], -1))[gaps.visit]
    known = (latest >= 0) & (owners(shard.visits.offsets)[latest] == gaps.person[:, None])
    fading = np.exp(-speed * (gaps.start[:, None] - ages[latest]).clip(0))
    before = np.where(known, lasting + (np.take_along_axis(flags, latest, 0) - lasting) * fading, counts.prevalence())
    during = lasting + (before - lasting) * exprel(-np.outer(gaps.years, speed))
    sex = frame.sexes(shard)[gaps.person]
    return Intervals(
        frame.fixed(shard)[gaps.person],
        frame.grid.cells(gaps.start + gaps.years / 2, shard.birth[gaps.person]),
        sex,
        shard.uniform(seed, "progression folds")[gaps.person],
        gaps.years,
        gaps.dies,
        before.astype(np.float32),
        (during * who_can_have(sex, frame.limited_to)).astype(np.float32),
        np.where(gaps.arrives[:, None], np.roll(flags, -1, axis=0)[gaps.visit], -1).astype(np.int8),
    )


@dataclass(frozen=True, eq=False)
class TwoStatePanel:
    frame: Frame
    parts: Sequence[Part[Intervals]]

    @classmethod
    def of(cls, cohort: Cohort, frame: Frame, counts: CohortCounts, with_death: bool, seed: int) -> Self:
        return cls(frame, derive(_intervals, parts_of(cohort), frame, counts, with_death, seed, keep=True))

    def on(self, structure: Structure) -> "TwoStateRates":
        return TwoStateRates(self, structure)


class TwoStateRates(PanelRates):
    """A block is one condition's onset and remission, or death."""

    def __init__(self, likelihood: TwoStatePanel, structure: Structure) -> None:
        self.structure, self._parts, self._model = structure, likelihood.parts, _Model(likelihood.frame, structure)
        self.blocks = self._model.blocks

    def score(
        self, coefficients: np.ndarray, wanted: Sequence[int], roughly: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        return sum_over_shards(_score, self._parts, self._model, coefficients, wanted, label="Gradient")

    def information(self, coefficients: np.ndarray, wanted: Sequence[int]) -> tuple[np.ndarray, ...]:
        return sum_over_shards(_information, self._parts, self._model, coefficients, wanted, label="Curvature")

    def group_scores(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        return sum_over_shards(_group_scores, self._parts, self._model, coefficients, groups, label="Folds")


class _Fit(NamedTuple):
    """One block on some intervals. An interval's gradient is `residual` × its row of `slopes`."""

    block: int
    indices: slice
    rows: slice
    log_likelihood: float
    residual: np.ndarray
    weight: np.ndarray
    """The expected square of the residual."""
    slopes: np.ndarray


class _Model:
    def __init__(self, frame: Frame, structure: Structure) -> None:
        self.frame, self.structure = frame, structure
        self.changing = frame.transitions.node[structure.transitions]
        self.blocks = np.flatnonzero(np.diff(self.changing, prepend=-1, append=-1))
        self.columns = np.empty(structure.size, int)
        self.columns[structure.free_indices] = np.arange(structure.free)
        firsts = structure.free + structure.edge_parent * structure.group
        self.columns[structure.edge_indices] = firsts[:, None] + np.arange(structure.group)

    def fits(self, intervals: Intervals, coefficients: np.ndarray, wanted: Sequence[int]) -> Iterator[_Fit]:
        structure, nodes = self.structure, self.frame.nodes
        at_once = max(_CELLS_AT_ONCE // (structure.free + nodes * structure.group), 256)
        for start in range(0, len(intervals.years), at_once):
            rows = slice(start, start + at_once)
            some = Intervals(*(values[rows] for values in intervals))
            baseline, modifiers = self.frame.columns(some.fixed, some.cell)
            scores = structure.scores_of(some.during).T
            design = np.vstack([baseline.T, scores, (some.during.T[:, None] * modifiers.T).reshape(-1, len(baseline))])
            for block in wanted:
                first, last = self.blocks[block : block + 2]
                indices = slice(structure.starts[first], structure.starts[last])
                slopes = design[self.columns[indices]]
                parts = np.split(slopes, structure.starts[first + 1 : last] - indices.start)
                rates = np.full((2, len(baseline)), UNMODELLED_RATE)
                kinds = structure.numbering.is_remission[structure.transitions[first:last]].astype(int)
                for member, kind, part in zip(range(first, last), kinds, parts, strict=True):
                    log_rate = coefficients[structure.starts[member] : structure.starts[member + 1]] @ part
                    rates[kind] = np.maximum(rates_from(log_rate), UNMODELLED_RATE)
                node = self.changing[first]
                fit, residual, weight, by_kind = (
                    _death(some, rates) if node == nodes else _flag(some, node, self.frame.limited_to[node], rates)
                )
                for kind, part in zip(kinds, parts, strict=True):
                    part *= by_kind[kind]
                yield _Fit(block, indices, rows, fit, residual, weight, slopes)


def _death(some: Intervals, rates: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    expected = rates[0] * some.years
    return np.log(rates[0, some.dies]).sum() - expected.sum(), some.dies - expected, expected, np.ones((1, 1))


def _flag(
    some: Intervals, node: int, limited_to: int, rates: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The flag at the end is 1 with chance x e + π (1 - e), where π = a / (a + b) and e = exp(-(a + b) t)."""
    before, after = some.before[:, node].astype(float), some.after[:, node]
    speed = rates.sum(axis=0)
    lasting, moved = rates / speed, -np.expm1(-speed * some.years)
    present = before * (1 - moved) + lasting[0] * moved + 1e-300
    absent = (1 - before) * (1 - moved) + lasting[1] * moved + 1e-300
    settling, shifting = (lasting[0] - before) * (1 - moved) * some.years, lasting[0] * lasting[1] * moved
    seen = (after >= 0) & can_have(some.sex, limited_to) & (some.years > 0)
    chance = np.where(after == 1, present, absent)
    slopes = rates * settling + [shifting, -shifting]
    return np.log(chance[seen]).sum(), seen * (2 * after - 1) / chance, seen / (present * absent), slopes


def _score(
    intervals: Intervals, model: _Model, coefficients: np.ndarray, wanted: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    log_likelihood, gradient = np.zeros(len(model.blocks) - 1), np.zeros(len(coefficients))
    for fit in model.fits(intervals, coefficients, wanted):
        log_likelihood[fit.block] += fit.log_likelihood
        gradient[fit.indices] += fit.slopes @ fit.residual
    return log_likelihood, gradient


def _information(
    intervals: Intervals, model: _Model, coefficients: np.ndarray, wanted: Sequence[int]
) -> tuple[np.ndarray, ...]:
    sizes = np.diff(model.structure.starts[model.blocks])
    information = {block: np.zeros((sizes[block], sizes[block])) for block in wanted}
    for fit in model.fits(intervals, coefficients, wanted):
        weighted = fit.slopes * np.sqrt(fit.weight)
        information[fit.block] += weighted @ weighted.T
    return tuple(information.values())


def _group_scores(intervals: Intervals, model: _Model, coefficients: np.ndarray, groups: int) -> np.ndarray:
    gradients, group_of = np.zeros((groups, len(coefficients))), (intervals.draw * groups).astype(int)
    for fit in model.fits(intervals, coefficients, range(len(model.blocks) - 1)):
        gradients[:, fit.indices] += (np.equal.outer(range(groups), group_of[fit.rows]) * fit.residual) @ fit.slopes.T
    return gradients
