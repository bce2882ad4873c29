"""With few conditions and categorical covariates, a cohort reduces to counts and times for each pattern."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.cohort import offsets_of, owners
from multimorbid.compute import Part, map_shards
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.likelihood.exact.histories import ACTS, HAS, Histories, empty_steps

_MOST_NODES = 12
_MOST_PATTERNS = 2_048
_WORTHWHILE_SHARE = 0.5


class Totals(NamedTuple):
    """A row for each distinct situation: a pattern of fixed covariates and sex, a cell, a level and a state."""

    patterns: np.ndarray
    pattern: np.ndarray
    situation: np.ndarray
    """From the highest bits: which conditions act, which are held, the cell and the level."""
    amounts: np.ndarray
    """The changes of each node, the deaths, and the years."""


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first place of each distinct row, and for each row which of those it is."""
    mixed = pd.util.hash_array(np.arange(rows.shape[1])) | np.uint64(1)
    bits = np.ascontiguousarray(rows).view(np.uint64)
    which, distinct = pd.factorize((bits ^ (bits >> np.uint64(29))) @ mixed)
    first = np.empty(len(distinct), np.int64)
    first[which[::-1]] = np.arange(len(which))[::-1]
    return first, which


def collapsed(parts: Sequence[Part[Histories]], frame: Frame) -> Histories | None:
    """Histories with the same likelihood, in which a "person" is a pattern. `None` if they would be no shorter."""
    if frame.nodes > _MOST_NODES:
        return None
    merged, steps = None, 0
    for totals, walked in map_shards(_totals, parts, frame.nodes):
        if totals is None:
            return None
        if merged is not None:
            totals = totals._replace(pattern=totals.pattern + len(merged.patterns))
            totals = _merged(Totals(*map(np.concatenate, zip(merged, totals, strict=True))))
        merged, steps = totals, steps + walked
    if merged is None or not steps:
        return None
    histories = _as_histories(merged, frame.nodes)
    return histories if len(histories.steps.cell) < _WORTHWHILE_SHARE * steps else None


def _totals(histories: Histories, nodes: int) -> tuple[Totals | None, int]:
    steps = histories.steps
    people = np.column_stack([histories.fixed, histories.sex])
    first, pattern = distinct_rows(people)
    if len(first) > _MOST_PATTERNS:
        return None, 0
    switches = steps.switches.astype(np.int64)
    flips = ((switches & HAS) | (switches & ACTS) << (nodes - 1)) << steps.target.clip(0)
    before = np.bitwise_xor.accumulate(np.append(0, flips))
    person = owners(steps.offsets)
    state = before[:-1] ^ before[steps.offsets[:-1]][person]
    situation = state << 27 | steps.cell.astype(np.int64) << 12 | steps.level
    row, keys = pd.factorize(pattern[person] << 51 | situation)
    amounts = np.bincount(row * (nodes + 2) + steps.target.clip(0), steps.changes, len(keys) * (nodes + 2))
    amounts = amounts.reshape(-1, nodes + 2).astype(float)
    amounts[:, -1] = np.bincount(row, steps.exposure, len(keys))
    used = amounts.any(axis=1)
    return Totals(people[first], keys[used] >> 51, keys[used] & (2**51 - 1), amounts[used]), len(row)


def _merged(totals: Totals) -> Totals:
    first, pattern = distinct_rows(totals.patterns)
    kept, row = distinct_rows(np.column_stack([pattern[totals.pattern], totals.situation]))
    amounts = np.column_stack([np.bincount(row, column, len(kept)) for column in totals.amounts.T])
    return Totals(totals.patterns[first], pattern[totals.pattern[kept]], totals.situation[kept], amounts)


def _as_histories(totals: Totals, nodes: int) -> Histories:
    """Each pattern walks through its situations: switch what differs, then spend the years and count the changes."""
    order = np.lexsort([totals.situation, totals.pattern])
    pattern, situation, amounts = totals.pattern[order], totals.situation[order], totals.amounts[order]
    state = situation >> 27
    flips = state ^ np.where(np.diff(pattern, prepend=-1) == 0, np.roll(state, 1), 0)
    bits = flips[:, None] >> np.arange(nodes)
    switches = (bits & 1) * HAS + (bits >> nodes & 1) * ACTS
    row, column = np.nonzero(np.column_stack([switches, amounts]))
    amount = np.where(column >= nodes, amounts[row, column - nodes], 0.0)
    is_time = column == 2 * nodes + 1

    steps = empty_steps(len(totals.patterns), len(row))
    steps.offsets[:] = offsets_of(pattern[row], len(totals.patterns))
    steps.exposure[:], steps.changes[:] = amount * is_time, amount * ~is_time
    steps.cell[:], steps.level[:] = situation[row] >> 12 & (2**15 - 1), situation[row] & (2**12 - 1)
    steps.target[:] = np.where(is_time, -1, np.where(column < nodes, column, column - nodes))
    steps.switches[:] = np.where(column < nodes, switches[row, column.clip(max=nodes - 1)], 0)
    fixed, sex = totals.patterns[:, :-1].copy(), totals.patterns[:, -1].astype(np.int8)
    return Histories(steps, fixed, sex, np.zeros((2, len(sex))))
