"""The one function that every table for results/ passes through."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from multimorbid.outputs import Table
from multimorbid.release.counts import covered, is_small, rounded
from multimorbid.settings.disclosure import DisclosureSettings

POOLED = "Other"


def disclose(table: Table, rule: DisclosureSettings) -> pd.DataFrame:
    """The table as it may be published. A hidden count, and whatever is made from one or rests on one, is missing."""
    largest = rule.largest_hidden
    rows = table.rows.reset_index(drop=True)
    if table.partition and largest and len(rows):
        rows = _pool_rare_levels(rows, *table.partition, largest)
    dropped = np.asarray(is_small(_numbers(rows, table.support), largest).any(axis=1))
    for column, within in table.running.items():
        dropped |= _small_steps(rows, column, within, dropped, largest)

    hidden = _hidden(table, rows, dropped, largest)
    shown = pd.DataFrame(rounded(_numbers(rows, hidden.columns), largest), columns=hidden.columns).mask(hidden)
    rows, shown, hidden = (frame[~dropped].reset_index(drop=True) for frame in (rows, shown, hidden))
    if table.total_first and largest and len(rows) > 1:
        parts = shown.iloc[1:].sum()
        shown.iloc[0] = parts.where((parts > 0) | (shown.iloc[0] == 0))

    rows = rows.assign(**{name: shown[name] for name in shown})
    for name in table.amounts:
        rows[name] = pd.Series(rounded(_numbers(rows, [name])[:, 0], largest)).mask(hidden.any(axis=1))
    for name, (top, bottom) in table.shares.items():
        rows[name] = shown[top] / shown[bottom].replace(0, np.nan)
    rows = rows.assign(**table.derived)
    for estimates, counts in table.rests_on.items():
        for name in estimates:
            rows[name] = _blanked(rows[name], hidden[list(counts)].any(axis=1))
    rows = rows.assign(**{name: shown[name].round().astype("Int64") for name in table.counts})
    return rows.drop(columns=[name for name in {*table.support, *shown} if name not in table.counts])


def _numbers(rows: pd.DataFrame, columns: Iterable[str]) -> np.ndarray:
    return rows[list(columns)].to_numpy(dtype=float, na_value=np.nan)


def _blanked(column: pd.Series, blank: pd.Series) -> pd.Series:
    return column.astype("boolean").mask(blank) if column.dtype == bool and blank.any() else column.mask(blank)


def _groups(rows: pd.DataFrame, within: tuple[str, ...]) -> list[np.ndarray]:
    """The positions of the rows that agree in the columns `within`."""
    if not within:
        return [np.arange(len(rows))]
    numbers = rows.groupby(list(within), dropna=False, sort=False).ngroup().to_numpy()
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


def _hidden(table: Table, rows: pd.DataFrame, dropped: np.ndarray, largest: int) -> pd.DataFrame:
    """For every column that counts something, the cells that are not shown."""
    others = [*table.shares.values(), *table.rests_on.values(), table.sums, table.running]
    names = list(dict.fromkeys([*table.counts, *(name for group in others for name in group)]))
    hidden = pd.DataFrame(is_small(_numbers(rows, names), largest), columns=names)
    for name in sorted(names, key=lambda name: name != "people"):
        if "people" in names:
            hidden[name] |= hidden["people"]
        if name in table.sums:
            groups = [group for within in table.sums[name] for group in _groups(rows, within)]
            hidden[name] = covered(_numbers(rows, [name])[:, 0], hidden[name].to_numpy() | dropped, groups, largest)
    return hidden


def _small_steps(
    rows: pd.DataFrame, column: str, within: tuple[str, ...], dropped: np.ndarray, largest: int
) -> np.ndarray:
    """The rows at which a running count has grown by only a few since the last row that is shown."""
    counts, small = _numbers(rows, [column])[:, 0], np.zeros(len(rows), bool)
    for indices in _groups(rows, within):
        last = 0.0
        for position in indices[~dropped[indices]]:
            small[position] = is_small(abs(counts[position] - last), largest)
            last = last if small[position] else counts[position]
    return small


def _pool_rare_levels(rows: pd.DataFrame, group: str, level: str, largest: int) -> pd.DataFrame:
    """Leave no rare level's name, and no hidden cell that the total would give back.

    Rare levels become one. If that is still small, its people are counted with the commonest level; a group that
    this would reduce to one level is left out.
    """
    groups = []
    for _, levels in rows[rows["people"] > 0].groupby(group, sort=False):
        rare = is_small(levels["people"], largest) | (levels[level] == POOLED).to_numpy()
        common, pooled = levels[~rare].copy(), levels["people"][rare].sum()
        if common.empty or (len(common) == 1 and 0 < pooled <= largest):
            continue
        if pooled > largest:
            common = pd.concat([common, levels[rare].head(1).assign(**{level: POOLED, "people": pooled})])
        else:
            common.loc[common["people"].idxmax(), "people"] += pooled
        groups.append(common)
    return pd.concat(groups, ignore_index=True) if groups else rows.head(0)
