"""The groups of people whose count a design's coefficients could give back.

A fitted regression reproduces the sum of each of its columns over the events. The sum of a level's column is the events
in that level, and so is the total less the other levels. So a count is safe only if its level is fitted together with
a larger one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from multimorbid.network import Components, Design, Levels, Number
from multimorbid.network.design import CLOCKS, Term
from multimorbid.release.counts import hidden_parts, is_small, pooled_bands, rounded

_FEW_VALUES = 12  # A number with no more values than this may be a code, whose every value is a level.
_NOWHERE = -1
_STEP = 0.5  # Of a log ratio that stands in for a hidden one. A finer one would show the exact shares of people.


@dataclass(frozen=True, eq=False)
class Split:
    """How one factor divides people. A number's cells are its bands or its values, and last those who lack it."""

    factor: Number | Levels
    values: np.ndarray
    """Of a number that has few, all of them; else its commonest. The remaining values share a cell."""

    @classmethod
    def of(cls, factor: Number | Levels, sample: pd.DataFrame) -> Self:
        if isinstance(factor, Levels) or factor.cuts:
            return cls(factor, np.empty(0))
        values = pd.Series(factor.basis(sample)[:, 0]).value_counts().index.to_numpy()
        return cls(factor, np.sort(values if len(values) <= _FEW_VALUES else values[:1]))

    @property
    def size(self) -> int:
        if isinstance(self.factor, Levels):
            return self.factor.width + 1
        return len(self.factor.cuts or self.values) + 2

    @property
    def is_categorical(self) -> bool:
        """Whether the factor can give each cell a rate of its own."""
        return not len(self.values) or 1 < len(self.values) <= self.factor.width + 1

    def cells(self, profiles: pd.DataFrame) -> np.ndarray:
        basis = self.factor.basis(profiles)
        missing = np.isnan(basis[:, 0])
        if isinstance(self.factor, Levels):
            return np.where(missing, _NOWHERE, np.nan_to_num(basis) @ np.arange(1, self.size)).astype(np.int64)
        if self.factor.cuts:
            cells = np.nan_to_num(basis[:, : len(self.factor.cuts)]).sum(axis=1)
        else:
            cells = np.where(np.isin(basis[:, 0], self.values), self.values.searchsorted(basis[:, 0]), len(self.values))
        return np.where(missing, self.size - 1, cells).astype(np.int64)

    def few(self, counts: np.ndarray, largest: int) -> np.ndarray:
        """Rows × the factor's columns, from rows × cells: those to fix, so that their cells are pooled."""
        factor = self.factor
        if isinstance(factor, Levels):
            return hidden_parts(counts, largest)[:, 1:] | is_small(counts.sum(axis=1, keepdims=True), largest)
        known, few = counts[:, :-1], np.zeros((len(counts), factor.width), bool)
        width, total = factor.width - factor.flags_missing, known.sum(axis=1)
        if factor.cuts:
            for row in np.flatnonzero(is_small(known, largest).any(axis=1)):
                few[row, :width] = np.diff(pooled_bands(known[row], largest)) == 0
        else:
            few[:, :width] = is_small(total - known[:, :-1].max(axis=1, initial=0), largest)[:, None]
            few[:, 1:width] |= is_small(known, largest).any(axis=1, keepdims=True) & (len(self.values) > 1)
        few[:, width:] = is_small(counts[:, -1:], largest)
        return few | is_small(total, largest)[:, None]

    def stand_ins(self, counts: np.ndarray, shares: np.ndarray, largest: int) -> np.ndarray:
        """Rows × columns: zero, or where a small cell would then expect many, what gives it a middling few.

        Men who have under 11 of 500 cases would otherwise be given the risk of women. The rest of the pool counts only
        by its rounded total, so these say no more than that a cell is small.
        """
        factor = self.factor
        if isinstance(factor, Levels):
            pool, steps = hidden_parts(counts, largest), np.diag(factor.rotation)
        elif len(self.values) == 2 and factor.degree == 1 and not factor.knots:
            counts, shares = counts[:, :2], shares[:2]
            pool, steps = np.ones(counts.shape, bool), np.diff(self.values) * factor.rotation[0][0]
        else:
            return np.zeros((len(counts), factor.width))
        pool[:, 0], is_large = True, pool & (counts > largest)
        is_large[:, 0] = counts[:, 0] > largest
        total = np.nan_to_num(rounded((counts * pool).sum(axis=1, keepdims=True), largest), nan=1.0)
        weights = pool * np.maximum(shares, 1e-4)
        expected = np.maximum(total * weights / weights.sum(axis=1, keepdims=True), 1e-9)
        capped = np.where(is_large, 0.0, np.where(expected > largest, (largest + 1) / 2, expected))
        left, for_large = total - capped.sum(axis=1, keepdims=True), (expected * is_large).sum(axis=1, keepdims=True)
        log_ratios = np.log(np.where(is_large, left / np.maximum(for_large, 1e-9), capped / expected))
        log_ratios = np.round((log_ratios[:, 1:] - log_ratios[:, :1]) / _STEP) * _STEP
        return np.pad(log_ratios / steps, [(0, 0), (0, factor.width - len(steps))])


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of every term of a design, side by side. An interaction's are its factors' cells, crossed."""

    design: Design
    splits: Mapping[str, Split]
    shares: np.ndarray
    """Of people, in each cell."""

    @classmethod
    def of(cls, design: Design, sample: pd.DataFrame) -> Self:
        smooth = (factor for factor in design.inputs if isinstance(factor, Number) and not factor.cuts)
        whole = [factor for factor in smooth if factor.variable in CLOCKS]
        splits = {_key(factor): Split.of(factor, sample) for factor in design.inputs if factor not in whole}
        cells, everybody = cls(design, splits, np.empty(0)), np.arange(len(sample))
        counted = np.bincount(cells.numbers(sample, everybody, sample, everybody).ravel(), minlength=cells.size)
        return cls(design, splits, counted / max(len(sample), 1))

    @cached_property
    def _positions(self) -> dict[tuple[str, ...], slice]:
        terms = (*self.design.baseline_terms, *self.design.modifier_terms)
        crossings = dict.fromkeys([*((key,) for key in self.splits), *filter(None, map(self._crossed, terms))])
        ends = np.cumsum([1, *(math.prod(self.splits[key].size for key in keys) for keys in crossings)]).tolist()
        return {keys: slice(*span) for keys, *span in zip(crossings, ends, ends[1:], strict=False)}

    @property
    def size(self) -> int:
        """Cell 0 holds whoever is in no listed level."""
        return max((position.stop for position in self._positions.values()), default=1)

    def numbers(self, people: pd.DataFrame, person: np.ndarray, times: pd.DataFrame, time: np.ndarray) -> np.ndarray:
        """Rows × crossings: the cell that each is in. A row is a `person` among `people`, at a `time` among `times`."""
        own = {
            key: split.cells(times)[time] if split.factor.variable in CLOCKS else split.cells(people)[person]
            for key, split in self.splits.items()
        }
        numbers = np.zeros((len(person), len(self._positions)), np.int64)
        for column, (keys, position) in enumerate(self._positions.items()):
            cells, sizes = np.array([own[key] for key in keys]), [self.splits[key].size for key in keys]
            crossed = position.start + np.ravel_multi_index(tuple(cells), sizes, mode="clip")
            numbers[:, column] = np.where((cells == _NOWHERE).any(axis=0), 0, crossed)
        return numbers

    def few(self, terms: tuple[Term, ...], counts: np.ndarray, largest: int) -> np.ndarray:
        """Rows × the columns of these terms, from rows × cells: the coefficients that rest on few."""
        alone = {key: split.few(counts[:, self._positions[key,]], largest) for key, split in self.splits.items()}
        blocks = [np.zeros((len(counts), 1), bool)]
        for term in terms:
            if (key := self._only_input(term)) is not None:
                blocks.append(alone[key])
                continue
            few = [alone[key] for key in self._inputs(term)]
            if crossed := self._crossed(term):
                few.append(is_small(counts[:, self._positions[crossed]], largest))
            any_few = np.hstack([blocks[0], *few]).any(axis=1, keepdims=True)
            blocks.append(np.repeat(any_few, self._width(term), axis=1))
        return np.hstack(blocks)

    def stand_ins(self, counts: np.ndarray, largest: int) -> np.ndarray:
        """Rows × baseline columns: what to fix a coefficient at, if it rests on few."""
        blocks = [np.zeros((len(counts), 1))]
        for term in self.design.baseline_terms:
            if (key := self._only_input(term)) is None:
                blocks.append(np.zeros((len(counts), self._width(term))))
            else:
                position = self._positions[key,]
                blocks.append(self.splits[key].stand_ins(counts[:, position], self.shares[position], largest))
        return np.hstack(blocks)

    def _width(self, term: Term) -> int:
        return math.prod(self.design.factors[position].width for position in term)

    def _inputs(self, term: Term) -> list[str]:
        factors = (self.design.factors[position] for position in term)
        inputs = (
            each for factor in factors for each in (factor.factors if isinstance(factor, Components) else [factor])
        )
        return [key for key in map(_key, inputs) if key in self.splits]

    def _only_input(self, term: Term) -> str | None:
        is_plain = len(term) == 1 and not isinstance(self.design.factors[term[0]], Components)
        return next(iter(self._inputs(term)), None) if is_plain else None

    def _crossed(self, term: Term) -> tuple[str, ...]:
        plain = tuple(position for position in term if not isinstance(self.design.factors[position], Components))
        return tuple(key for key in self._inputs(plain) if self.splits[key].is_categorical)


def _key(factor: Number | Levels) -> str:
    """A name may be shared, as by the curve of age in the baseline and its line among the modifiers."""
    return repr(factor)
