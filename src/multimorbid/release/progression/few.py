"""Which edges, windows and coefficients rest on few people."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from multimorbid.network import profiles_of
from multimorbid.progression.design.changing import with_later_values
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.fit import RatesFit
from multimorbid.progression.problem import Problem
from multimorbid.release.counts import is_small, pooled_bands
from multimorbid.release.progression.cells import Cells
from multimorbid.release.progression.support import Support, support_of


@dataclass(frozen=True, eq=False)
class Few:
    """Its arrays have a row for each candidate edge."""

    candidates: Structure
    predictor: Structure
    cells: Cells
    support: Support
    largest: int

    @classmethod
    def of(cls, problem: Problem, fit: RatesFit, largest: int) -> Self:
        sample = next(shard for part in problem.cohort.shards if len(shard := part.load()))
        profiles = with_later_values(sample, profiles_of(sample), problem.settings.seed)
        cells, candidates = Cells.of(problem.frame.design, profiles), fit.learnt.full.estimate.structure
        predictor = fit.predictor.structure
        return cls(candidates, predictor, cells, support_of(problem, cells, candidates, predictor), largest)

    def rows_of(self, structure: Structure) -> np.ndarray:
        return structure.shared_edges(self.candidates)[1]

    @cached_property
    def _by_stage(self) -> np.ndarray:
        return self.support.by_parent[self.candidates.edge_transition, self.candidates.edge_parent]

    @cached_property
    def edges(self) -> np.ndarray:
        """Those with few events on either side, or with nearly the same events as another edge to their child."""
        timing, total = self.candidates.timing, self.support.totals[self.candidates.edge_transition]
        after, tied = self._by_stage[:, timing.in_order], self._by_stage[:, timing.tied]
        exposed = after.sum(axis=1)
        sides = exposed, after[:, timing.lagged :].sum(axis=1), total - exposed, total - exposed - tied / 2
        few = np.any([self._is_small(side) for side in sides], axis=0)

        predicting = self.rows_of(self.predictor)
        edge, rank = np.nonzero(self.support.together[predicting])
        one, other = predicting[edge], predicting[self.predictor.edge_starts[self.predictor.edge_owner[edge]] + rank]
        is_lesser = (exposed[one] < exposed[other]) | ((exposed[one] == exposed[other]) & (one > other))
        differ_by_few = self._is_small(exposed[one] + exposed[other] - 2 * self.support.together[one, rank])
        few[one[is_lesser & differ_by_few & ~few[other]]] = True
        return few

    @cached_property
    def windows(self) -> np.ndarray:
        """× the stages that follow an onset, in order: those with few events, and the neighbours hidden with them.

        `follow` joins a window to its neighbour, so to show that neighbour alone would give the window by subtraction.
        """
        timing = self.candidates.timing
        after = self._by_stage[:, timing.in_order]
        hidden = self._is_small(after)
        alike = np.where(
            hidden, 1 / after.shape[1], after
        )  # Which are joined must not depend on a small count's value.
        for edge in np.flatnonzero(hidden.any(axis=1)):
            bands = pooled_bands(alike[edge], self.largest)
            hidden[edge] = np.isin(bands, bands[hidden[edge]]) & (after[edge] > 0)
        hidden[:, 0] |= self._is_small(after[:, 0] + self._by_stage[:, timing.tied] / 2)
        return hidden

    @cached_property
    def paths(self) -> np.ndarray:
        """Those whose evidence, and so whose path, has a part that is hidden. The windows that stand apart are none."""
        timing = self.candidates.timing
        later = self._by_stage[:, timing.in_order[timing.apart :]]
        modifiers = self.modifiers(self.candidates)
        return self.edges | self._is_small(later).any(axis=1) | self.windows[:, -1] | modifiers.any(axis=1)

    @cached_property
    def loadings(self) -> np.ndarray:
        """The nodes whose loadings on the liabilities rest on few: the onsets before or after which they are seen."""
        pairs = self.support.by_parent[self.candidates.numbering.onsets].sum(axis=2)
        np.fill_diagonal(pairs, 0)  # Each onset is tied with itself.
        return self._is_small(pairs.sum(axis=0) + pairs.sum(axis=1))

    def modifiers(self, structure: Structure) -> np.ndarray:
        """For the edges of a structure, × modifier columns."""
        timing, by_stage = structure.timing, self.support.edges[self.rows_of(structure)]
        after, terms = by_stage[:, timing.in_order], self.cells.design.modifier_terms
        unexposed = self.support.by_cell[structure.edge_transition] - after.sum(axis=1)
        sides = after[:, timing.apart :].sum(axis=1), unexposed.round(6)
        return np.any([self.cells.few(terms, side, self.largest) for side in sides], axis=0)

    def modifiers_apart(self, structure: Structure) -> np.ndarray:
        """The same within the windows that stand apart, by which the modifiers of two fits differ."""
        apart = self.support.edges[self.rows_of(structure)][:, structure.timing.in_order[: structure.timing.apart]]
        return self.cells.few(self.cells.design.modifier_terms, apart.sum(axis=1), self.largest)

    def fixed(self, structure: Structure, window_values: np.ndarray | None = None) -> np.ndarray:
        """A value for each coefficient that must not be fitted, and NaN for the others.

        The windows are fixed only if `window_values` gives their values, as edges × windows.
        """
        values, by_cell = np.full(structure.size, np.nan), self.support.by_cell[structure.transitions]
        few = self.cells.few(self.cells.design.baseline_terms, by_cell, self.largest)
        baseline, scores = np.hsplit(structure.free_indices, [structure.baseline])
        values[baseline[few]] = self.cells.stand_ins(by_cell, self.largest)[few]
        values[scores[self._scores(structure)]] = 0.0
        modifiers, windows = np.hsplit(structure.edge_indices, [structure.modifiers])
        values[modifiers[self.modifiers(structure)]] = 0.0
        if window_values is not None:
            few = self.windows[self.rows_of(structure), : structure.timing.windows]
            values[windows[few]] = window_values[few]
        return values

    def _scores(self, structure: Structure) -> np.ndarray:
        """Transitions × scores. A score adds up conditions. Less those that have edges, it may leave few."""
        if not len(structure.scores):
            return np.zeros((len(structure.transitions), 0), bool)
        stages, edges = structure.timing.in_order, (structure.edge_owner, structure.edge_parent)
        counts, weighted = (
            self.support.by_parent[structure.transitions][..., stages],
            structure.scores[..., stages] != 0,
        )
        hidden = self.windows[self.rows_of(structure)] | (structure.timing.windows == 0)
        left, most_hidden = np.zeros((2, len(counts), len(weighted)))
        for score, counted in enumerate(weighted):
            own = counts * counted
            varies = np.ptp(structure.scores[score][:, stages], axis=1) > 0
            own[edges] *= hidden & varies[structure.edge_parent, None]
            left[:, score] = own.sum(axis=(1, 2))
            np.maximum.at(most_hidden[:, score], structure.edge_owner, own[edges].max(axis=1))
        # A window that is hidden with a small one is large, and is as secret as that.
        gives_window = (most_hidden > 0) & (left - most_hidden <= self.largest)
        none, _, several = np.moveaxis(self.support.contributors[structure.transitions], 2, 0)
        is_flag = several <= self.largest
        leaves_few = self._is_small(left) | ((left == 0) & self._is_small(several))
        return gives_window | leaves_few | (is_flag & self._is_small(none))

    def _is_small(self, counts: np.ndarray) -> np.ndarray:
        return is_small(counts.round(5), self.largest)
