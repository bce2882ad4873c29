"""The likelihood of changes seen at their exact times: a Poisson regression for each transition.

Its gradient is the design's rows at the events, which are added up once, less the same for the events expected.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from multimorbid.cohort import Cohort, Shard
from multimorbid.compute import Part, derive, map_shards, resumable, sum_over_shards
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.design.timing import Timing
from multimorbid.progression.likelihood.exact._expected import Tables
from multimorbid.progression.likelihood.exact._rows import Columns, add_rows, columns_of
from multimorbid.progression.likelihood.exact._vectors import BLOCK, padded
from multimorbid.progression.likelihood.exact.batch import LARGEST_BATCH, Batch, sharing_parents
from multimorbid.progression.likelihood.exact.collapse import collapsed
from multimorbid.progression.likelihood.exact.counts import CohortCounts, EdgeCounts, cohort_counts, edge_counts
from multimorbid.progression.likelihood.exact.histories import Histories, histories_of
from multimorbid.progression.likelihood.exact.information import Information, add_up, densities, points_a_parent
from multimorbid.progression.likelihood.exact.sample import Sample
from multimorbid.progression.likelihood.exact.situations import events_of, situations_at
from multimorbid.progression.optimise.prior import Prior

_FEWEST_PARTS = 4
_SMALLEST_PART = 1_500
_MATRICES_AT_ONCE = 160  # Each task holds their sums, of about a megabyte each.
_NO_EVENTS = 1e-6  # Less than this is rounding.
_MOST_LEVELLING = 100.0  # Beyond this, some rates may have met the bounds of the kernels' exponential.
Spread = list[tuple[Batch, Tables]]


def parts_of(cohort: Cohort) -> list[Part[Shard]]:
    """The shards, cut smaller if there are too few for every thread to have one."""
    pieces = max(min(_FEWEST_PARTS // len(cohort.shards), len(cohort) // _SMALLEST_PART), 1)
    return [part for piece in range(pieces) for part in derive(_piece, cohort.shards, piece, pieces)]


def _piece(shard: Shard, piece: int, pieces: int) -> Shard:
    return shard if pieces == 1 else shard.filter(np.arange(len(shard)) * pieces // max(len(shard), 1) == piece)


@dataclass(frozen=True, eq=False)
class ExactTimes:
    frame: Frame
    timing: Timing
    parts: Sequence[Part[Histories]]
    counts: CohortCounts
    _counted: dict[Structure, EdgeCounts] = field(default_factory=dict)
    _scored: dict[tuple[bytes, bool], np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, cohort: Cohort, frame: Frame, timing: Timing, seed: int, slack: float = 0.0) -> Self:
        """Each window ends `slack` years late, so that coarsely dated events at its very end fall inside it."""
        parts = derive(histories_of, parts_of(cohort), frame, np.add(timing.cuts, slack, dtype=float), seed, keep=True)
        nothing = Structure(frame.transitions, np.empty(0, np.int64), [], frame.baseline.shape[1], 0, timing)
        return cls(frame, timing, parts, sum_over_shards(cohort_counts, parts, frame, nothing, label="Histories"))

    def on(self, structure: Structure) -> "PoissonRates":
        return PoissonRates(self, structure)

    def edge_counts(self, structure: Structure) -> EdgeCounts:
        """They are the same under any timing, and cost a pass only if no earlier structure had all these edges."""
        for counted, counts in self._counted.items():
            if len(shared := structure.shared_edges(counted)[1]) == structure.edges:
                return counts.of(shared)
        plain = replace(
            structure, timing=self.timing, scores=structure.scores[:0], modifiers=self.frame.modifiers.shape[1]
        )
        arguments = self.parts, self.frame, plain, columns_of(plain)
        kept = resumable("counts", lambda: sum_over_shards(edge_counts, *arguments, label="Events")._asdict())
        return self._counted.setdefault(plain, EdgeCounts(**kept))

    def free_sums(self, structure: Structure) -> np.ndarray:
        """Every transition of the network × the structure's baseline columns and scores, summed over the events."""
        if not len(structure.scores):
            return self.counts.baseline_sums
        key = structure.scores.tobytes(), structure.timing.ties
        if key not in self._scored:
            every = np.arange(len(structure.numbering))
            edgeless = replace(structure, transitions=every, parents=[every[:0]] * len(every), modifiers=0)
            summed = partial(sum_over_shards, _observed, self.parts, self.frame, edgeless, columns_of(edgeless), 1)
            self._scored[key] = resumable("events", lambda: {"sums": summed(label="Events")})["sums"]
        return self._scored[key].reshape(-1, structure.free)

    @cached_property
    def collapsed(self) -> Histories | None:
        return collapsed(self.parts, self.frame, self.timing)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.parts, self.counts)


class PoissonRates:
    """The exact-time likelihood of one structure. Each transition is a block."""

    rescales = True

    def __init__(self, likelihood: ExactTimes, structure: Structure) -> None:
        self.structure, self._likelihood, self._columns = structure, likelihood, columns_of(structure)
        self.blocks = np.arange(len(structure.transitions) + 1)
        self._order = sharing_parents(structure)
        self._all_batches = self._batches(self.blocks[:-1], LARGEST_BATCH)

    @cached_property
    def observed(self) -> np.ndarray:
        """For each coefficient, its column of the design summed over the events."""
        likelihood, structure, observed = self._likelihood, self.structure, np.empty(self.structure.size)
        observed[structure.free_indices] = likelihood.free_sums(structure)[structure.transitions]
        if structure.edges:
            by_stage = likelihood.edge_counts(structure).modifier_sums[..., structure.modifier_of]
            observed[structure.edge_indices] = (by_stage * structure.applies).sum(axis=1)
        return observed

    def expected(self, coefficients: np.ndarray, wanted: Sequence[int], roughly: bool) -> np.ndarray:
        """The same over the events that these coefficients expect: in everybody, or `roughly` from the sample."""
        narrower = padded(len(wanted), BLOCK) < len(self._order)
        batches = self._batches(np.array(wanted), LARGEST_BATCH) if narrower else self._all_batches
        spread = [(batch, batch.spread(coefficients)) for batch in batches]
        if few := self._likelihood.collapsed:
            return _expected(few, spread, self.structure.size)
        parts = self._likelihood.sample.parts(roughly=True) if roughly else self._likelihood.parts
        return sum_over_shards(_expected, parts, spread, self.structure.size, label="Gradient")

    def score(
        self, coefficients: np.ndarray, wanted: Sequence[int], roughly: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        expected, intercepts = self.expected(coefficients, wanted, roughly), self.structure.starts[:-1]
        return np.add.reduceat(self.observed * coefficients, intercepts) - expected[
            intercepts
        ], self.observed - expected

    def information(self, coefficients: np.ndarray, wanted: Sequence[int], roughly: bool = False) -> list[np.ndarray]:
        likelihood, few, matrices = self._likelihood, self._likelihood.collapsed, dict[int, np.ndarray]()
        points = np.inf if few else points_a_parent(self.structure, likelihood.counts, roughly)
        density = densities(self.structure, likelihood.counts, self.observed, points)
        is_whole = len(wanted) == len(self._order) <= _MATRICES_AT_ONCE
        for batch in self._all_batches if is_whole else self._batches(np.array(wanted), _MATRICES_AT_ONCE):
            shared = likelihood.frame, self.structure, self._columns, likelihood.counts
            information = Information(*shared, batch, coefficients, density, points)
            if few:
                totals = add_up(few, information)
            else:
                totals = sum_over_shards(add_up, likelihood.sample.parts(roughly), information, label="Curvature")
            matrices |= zip(batch.members.tolist(), information.matrices(totals), strict=True)
        return [matrices[index] for index in wanted]

    def rescaled(self, information: np.ndarray, block: slice, gradient: np.ndarray) -> np.ndarray:
        """The gradient gives exactly the intercept's row, and a flag's own: the events expected while it is on.

        Only the covariances of the columns are taken from `information`, so that the result stays positive.
        """
        flags, expected = self._flag_of[block] - block.start, self.observed[block] - gradient[block]
        own, first = np.flatnonzero(flags == np.arange(len(flags))), information[0]
        if min(first[0], expected[0]) <= 0:
            return information
        exact = expected[own] = expected[own].clip(0, expected[0])
        sampled, share_then, share_now = first[own], first[own] / first[0], exact / expected[0]
        by_mean = np.divide(exact, sampled, out=np.ones(len(own)), where=sampled > 0)
        varies = (sampled > 0) & (share_then < 1 - _NO_EVENTS)
        by_variance = by_mean * np.divide(1 - share_now, 1 - share_then, out=np.ones(len(own)), where=varies)
        # A flag's columns grow alike, or those that are collinear, as under a parent of one sex, would not stay so.
        # But where it is mostly on, its modifiers are close to the baseline's columns, and must grow as those do.
        is_mostly_on = np.maximum(share_then, share_now) > 0.5
        scale = np.sqrt(np.where(is_mostly_on, by_mean, by_variance))[np.searchsorted(own, flags)]
        scale[own] = np.sqrt(by_variance)
        means = np.array([expected, scale * first])
        rescaled = means.T * [1 / expected[0], -1 / first[0]] @ means
        rescaled += scale[:, None] * information * scale
        rescaled[own, own] = exact
        return rescaled

    def levelled(
        self, at: np.ndarray, wanted: Sequence[int], fit: np.ndarray, gradient: np.ndarray, prior: Prior
    ) -> tuple[np.ndarray, np.ndarray]:
        """An intercept multiplies all that its transition expects."""
        intercepts, expected, growth = self.structure.starts[:-1], self.observed - gradient, np.ones(len(fit))
        slope, curvature = (gradient + prior.gradient(at))[intercepts], expected[intercepts] + prior.free[:, 0]
        growth[wanted] = (1 + slope / curvature)[wanted].clip(1 / _MOST_LEVELLING, _MOST_LEVELLING)
        at[intercepts] += np.log(growth)
        fit = fit + self.observed[intercepts] * np.log(growth) - expected[intercepts] * (growth - 1)
        return fit, self.observed - expected * np.repeat(growth, np.diff(self.structure.starts))

    def growth(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        before, after = ((self.observed - gradient)[self._flag_of] for gradient in (earlier, later))
        return np.divide(after, before, out=np.ones(len(after)), where=before > _NO_EVENTS)

    @cached_property
    def _flag_of(self) -> np.ndarray:
        """For each coefficient, the intercept, lasting effect or window whose flag its column is multiplied by."""
        structure, flags = self.structure, np.empty(self.structure.size, np.int64)
        flags[structure.free_indices] = structure.free_indices[:, :1]
        flags[structure.edge_indices] = structure.edge_indices - structure.modifier_of
        return flags

    def group_scores(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        """Each part is a random sample already, so it is cut into no more groups than are needed."""
        spread, parts = [(batch, batch.spread(coefficients)) for batch in self._all_batches], self._likelihood.parts
        each, scores, sizes = -(-groups // len(parts)), np.zeros((groups, self.structure.size)), np.zeros(groups)
        arguments = self._likelihood.frame, self.structure, self._columns, each, spread
        for index, found in enumerate(map_shards(_group_scores, parts, *arguments, label="Folds")):
            members = (index * each + np.arange(each)) % groups
            scores[members], sizes[members] = scores[members] + found, sizes[members] + 1
        return scores + np.outer(1 / groups - sizes / sizes.sum(), scores.sum(axis=0))  # As if all were of one size.

    @property
    def has_rough_score(self) -> bool:
        return not (self._likelihood.collapsed or self._likelihood.sample.is_everybody)

    @property
    def has_pilot(self) -> bool:
        return not self._likelihood.collapsed and self._likelihood.sample.pilot is not None

    def _batches(self, members: np.ndarray, largest: int) -> list[Batch]:
        members = self._order[np.isin(self._order, members)]
        batches = np.split(members, np.arange(largest, len(members), largest))
        return [Batch(self._likelihood.frame, self.structure, batch) for batch in batches]


def _group_of(histories: Histories, groups: int) -> np.ndarray:
    return (histories.draws[0] * groups).astype(np.int64)


def _observed(histories: Histories, frame: Frame, structure: Structure, columns: Columns, groups: int) -> np.ndarray:
    events, totals = events_of(histories, frame.nodes), np.zeros((groups, structure.size))
    situations = situations_at(events, histories, frame, structure, structure.timing.ties)
    add_rows(events, situations, columns, _group_of(histories, groups), totals)
    return totals


def _expected(histories: Histories, spread: Spread, size: int) -> np.ndarray:
    expected = np.zeros(size)
    for batch, coefficients in spread:
        batch.expect(histories, np.arange(len(histories.sex)), coefficients, expected)
    return expected


def _group_scores(
    histories: Histories, frame: Frame, structure: Structure, columns: Columns, groups: int, spread: Spread
) -> np.ndarray:
    expected, group_of = np.zeros((groups, structure.size)), _group_of(histories, groups)
    for batch, coefficients in spread:
        for group, sums in enumerate(expected):
            batch.expect(histories, np.flatnonzero(group_of == group), coefficients, sums)
    return _observed(histories, frame, structure, columns, groups) - expected
