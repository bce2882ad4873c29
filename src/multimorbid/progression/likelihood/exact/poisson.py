"""The likelihood of changes seen at their exact times: a Poisson regression for each transition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from multimorbid.cohort import Cohort, Shard
from multimorbid.compute import Part, derive, sum_over_shards
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact._vectors import LANES, padded
from multimorbid.progression.likelihood.exact.batch import MOST_LANES, Run, Spread, lane_order
from multimorbid.progression.likelihood.exact.collapse import collapsed
from multimorbid.progression.likelihood.exact.counts import Tally, tally
from multimorbid.progression.likelihood.exact.histories import Histories, histories_of
from multimorbid.progression.likelihood.exact.information import Curvature, add_up

_FEWEST_PARTS = 4
_SMALLEST_PART = 1_500
_ROUGH_PEOPLE = 100_000


def parts_of(cohort: Cohort) -> list[Part[Shard]]:
    """The shards, cut smaller if there are too few for every thread to have one."""
    pieces = max(min(_FEWEST_PARTS // len(cohort.shards), len(cohort) // _SMALLEST_PART), 1)
    return [part for piece in range(pieces) for part in derive(_piece, cohort.shards, piece, pieces)]


def _piece(shard: Shard, piece: int, pieces: int) -> Shard:
    return shard if pieces == 1 else shard.filter(np.arange(len(shard)) * pieces // max(len(shard), 1) == piece)


@dataclass(frozen=True, eq=False)
class ExactTimes:
    frame: Frame
    parts: Sequence[Part[Histories]]
    tally: Tally

    @classmethod
    def of(cls, cohort: Cohort, frame: Frame, lag: float, seed: int, contacts: bool = False) -> Self:
        parts = derive(histories_of, parts_of(cohort), frame, lag, contacts, seed, keep=True)
        return cls(frame, parts, sum_over_shards(tally, parts, frame, label="Laying out the histories"))

    def on(self, structure: Structure) -> "PoissonRates":
        return PoissonRates(self, structure)

    def rough(self) -> Self | None:
        everybody = self.tally.holders[-1]
        if everybody < 3 * _ROUGH_PEOPLE or self.collapsed:
            return None
        parts = self.parts[: int(np.ceil(len(self.parts) * _ROUGH_PEOPLE / everybody))]
        share = len(parts) / len(self.parts)
        return replace(self, parts=parts, tally=Tally._make(total * share for total in self.tally))

    @cached_property
    def collapsed(self) -> Histories | None:
        return collapsed(self.parts, self.frame)


class PoissonRates:
    """The exact-time likelihood of one structure. Each transition is a block."""

    def __init__(self, likelihood: ExactTimes, structure: Structure) -> None:
        self.structure, self._likelihood = structure, likelihood
        self.blocks = np.arange(len(structure.transitions) + 1)
        self._order = lane_order(structure, likelihood.frame.nodes)
        self._everything = self._lay_out(self.blocks[:-1])

    def score(self, coefficients: np.ndarray, wanted: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        spread = [(run, run.spread(coefficients)) for run in self._runs(wanted)]
        sizes = len(self.structure.transitions), self.structure.size
        if few := self._likelihood.collapsed:
            return _score(few, spread, *sizes)
        return sum_over_shards(_score, self._likelihood.parts, spread, *sizes, label="Gradient")

    def information(self, coefficients: np.ndarray, wanted: Sequence[int]) -> list[np.ndarray]:
        few, matrices = self._likelihood.collapsed, dict[int, np.ndarray]()
        for run in self._everything if len(wanted) == len(self._order) else self._lay_out(np.array(wanted)):
            curvature = Curvature(run, self.structure, coefficients, None if few else self._likelihood.tally)
            parts = self._likelihood.parts
            totals = add_up(few, curvature) if few else sum_over_shards(add_up, parts, curvature, label="Curvature")
            matrices |= zip(run.members.tolist(), curvature.matrices(totals), strict=True)
        return [matrices[index] for index in wanted]

    def group_scores(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        spread = [(run, run.spread(coefficients)) for run in self._everything]
        size = self.structure.size
        return sum_over_shards(_group_scores, self._likelihood.parts, spread, size, groups, label="Folds")

    def _runs(self, wanted: Sequence[int]) -> list[Run]:
        narrower = padded(len(wanted), LANES) < len(self.blocks) - 1
        return self._lay_out(np.array(wanted)) if narrower else self._everything

    def _lay_out(self, members: np.ndarray) -> list[Run]:
        members = self._order[np.isin(self._order, members)]
        runs = np.split(members, np.arange(MOST_LANES, len(members), MOST_LANES))
        return [Run(self._likelihood.frame, self.structure, run) for run in runs]


def _score(
    histories: Histories, spread: list[tuple[Run, Spread]], transitions: int, size: int
) -> tuple[np.ndarray, np.ndarray]:
    log_likelihood, gradient = np.zeros(transitions), np.zeros(size)
    for run, values in spread:
        log_likelihood[run.members] = run.score(histories, np.arange(len(histories.sex)), values, gradient)
    return log_likelihood, gradient


def _group_scores(histories: Histories, spread: list[tuple[Run, Spread]], size: int, groups: int) -> np.ndarray:
    gradients, group_of = np.zeros((groups, size)), (histories.draws[0] * groups).astype(int)
    for run, values in spread:
        for group, gradient in enumerate(gradients):
            run.score(histories, np.flatnonzero(group_of == group), values, gradient)
    return gradients
