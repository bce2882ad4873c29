"""With few conditions and categorical covariates, a cohort's time at risk reduces to the years in each situation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.cohort import offsets_of, owners
from multimorbid.compute import Part, map_shards
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.timing import Timing
from multimorbid.progression.likelihood.exact.histories import (
    NO_NODE,
    Histories,
    empty_steps,
    move_between,
    stages_of_move,
)
from multimorbid.progression.likelihood.exact.updates import Updates

_MOST_NODES = 12
_MOST_PATTERNS = 2_048
_WORTHWHILE_SHARE = 0.2  # The information is then exact, which costs several times as much a step.


class Totals(NamedTuple):
    patterns: np.ndarray
    """The distinct rows of fixed covariates and sex."""
    situations: np.ndarray
    """Distinct rows of a pattern, a state and a cell. A state has a digit for the stage of each node."""
    years: np.ndarray


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first place of each distinct row, and for each row which of those it is."""
    mixed = pd.util.hash_array(np.arange(rows.shape[1])) | np.uint64(1)
    bits = np.ascontiguousarray(rows).view(np.uint64)
    which, distinct = pd.factorize((bits ^ (bits >> np.uint64(29))) @ mixed)
    first = np.empty(len(distinct), np.int64)
    first[which[::-1]] = np.arange(len(which))[::-1]
    return first, which


def collapsed(parts: Sequence[Part[Histories]], frame: Frame, timing: Timing) -> Histories | None:
    """Histories that expect the same events, in which a "person" is a pattern. `None` if they would be no shorter."""
    if frame.nodes > _MOST_NODES or frame.design.changing:
        return None
    digits = np.append(timing.stages ** np.arange(frame.nodes), 0)
    merged, steps = None, 0
    for totals, walked in map_shards(_totals, parts, digits):
        if totals is None:
            return None
        if merged is not None:
            totals.situations[:, 0] += len(merged.patterns)
            totals = _merged(Totals(*map(np.concatenate, zip(merged, totals, strict=True))))
        merged, steps = totals, steps + walked
        if len(merged.years) > _WORTHWHILE_SHARE * steps > 0:
            return None
    return _as_histories(merged, digits[:-1], timing.stages) if merged and steps else None


def _totals(histories: Histories, digits: np.ndarray) -> tuple[Totals | None, int]:
    steps, people = histories.steps, np.column_stack([histories.fixed, histories.sex])
    first, pattern = distinct_rows(people)
    if len(first) > _MOST_PATTERNS:
        return None, 0
    before, after = stages_of_move(steps.move.astype(np.int64))
    reached, person = np.cumsum(np.append(0, (after - before) * digits[steps.node])), owners(steps.offsets)
    situations = np.column_stack([pattern[person], reached[:-1] - reached[steps.offsets[:-1]][person], steps.cell])
    return _merged(Totals(people[first], situations[steps.years > 0], steps.years[steps.years > 0])), len(person)


def _merged(totals: Totals) -> Totals:
    first, pattern = distinct_rows(totals.patterns)
    situations = np.column_stack([pattern[totals.situations[:, 0]], totals.situations[:, 1:]])
    kept, row = distinct_rows(situations)
    return Totals(totals.patterns[first], situations[kept], np.bincount(row, totals.years, len(kept)))


def _as_histories(totals: Totals, digits: np.ndarray, stages: int) -> Histories:
    """Each pattern goes through its situations: it moves the nodes that differ, and then spends the years."""
    order = np.lexsort(totals.situations.T[::-1])
    pattern, state, cell = totals.situations[order].T
    after = state[:, None] // digits % stages
    before = np.roll(after, 1, axis=0) * (np.diff(pattern, prepend=-1) == 0)[:, None]
    row, node = np.nonzero(np.column_stack([before != after, np.ones(len(state), bool)]))
    spends = node == len(digits)

    steps = empty_steps(len(totals.patterns), len(row))
    steps.offsets[:], steps.node[:] = offsets_of(pattern[row], len(totals.patterns)), np.where(spends, NO_NODE, node)
    steps.years[spends], steps.cell[spends] = totals.years[order], cell
    steps.move[~spends] = move_between(before, after)[row[~spends], node[~spends]]
    fixed, sex = totals.patterns[:, :-1].copy(), totals.patterns[:, -1].astype(np.int8)
    return Histories(steps, fixed, sex, np.zeros((2, len(sex))), Updates.none(len(sex)))
