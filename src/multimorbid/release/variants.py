"""What may leave of a comparison between variants.

A confidence interval gives back the events behind it. So two analyses that are each safe would, side by side, give the
few events that only one of them counts. A ratio is blank where that would happen.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multimorbid.outputs import Table
from multimorbid.variants.ratios import KEYS, NETWORK, PAIR, VALUES

_SHOWN = {name: f"released_{name}" for name in VALUES}
_COLUMNS = [*KEYS, "variant", *VALUES, "changes"]
_ABOUT = (
    "Hazard ratios of the main analysis and of each variant. A variant's ratio is blank where its events, with the "
    "parent or without, differ by only a few from those behind another ratio that is shown."
)


class Analysis(NamedTuple):
    name: str
    changes: str
    axes: frozenset[str]
    """What its cohort is narrowed by."""
    rows: pd.DataFrame
    """From `paired`."""


def paired(exact: pd.DataFrame, released: pd.DataFrame, events: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Each exact ratio beside what would be released of it alone. `events` are all of each child's, by method."""
    rows = exact.merge(released.rename(columns=_SHOWN), how="left", on=KEYS)
    children = pd.MultiIndex.from_frame(rows[["method", "child", "transition"]])
    return rows.assign(child_events=pd.concat(events).reindex(children).to_numpy(float))


def compared(main: Analysis, variants: Sequence[Analysis], largest_hidden: int) -> tuple[Table, list[str]]:
    """Variants are judged in order, so that a new one changes nothing that is already shown."""
    known, exact, released, notes = _Known(), [], [], []
    for analysis in (main, *variants):
        rows = _with_counts(analysis.rows).assign(variant=analysis.name, changes=analysis.changes)
        exact.append(rows)
        rows = rows[rows[_SHOWN["hazard_ratio"]].notna()]
        counts = [_counts(row) for row in rows.itertuples()]
        gaps = np.array([known.least_gap(own, analysis.axes) for own in counts], float)
        is_telling = gaps <= largest_hidden
        known.learn([own for own, blank in zip(counts, is_telling, strict=True) if not blank], analysis.axes)
        rows = rows.assign(**{name: rows[column].mask(is_telling) for name, column in _SHOWN.items()})
        released.append(rows.assign(events_apart=np.where(is_telling, 1, 0)))
        if is_telling.any():
            notes = ["A variant's ratio is blank where its events differ by only a few from another analysis's."]
    table = Table(
        _in_order(released)[[*_COLUMNS, "events_apart"]],
        _ABOUT,
        counts=("events",),
        rests_on={tuple(VALUES[:3]): ("events_apart",)},
        exact=_in_order(exact)[_COLUMNS],
    )
    return table, notes


class _Known:
    """The counts that a reader could work out from the rows shown so far, by what they count."""

    def __init__(self) -> None:
        self.values: dict[Hashable, set[float]] = defaultdict(set)
        self.whole: dict[Hashable, list[float]] | None = None
        self.remainders: dict[Hashable, set[float]] = {}
        """The main analysis's count, less those of any of the variants that are narrowed along the same axes."""

    def least_gap(self, counts: dict[Hashable, list[float]], axes: frozenset[str]) -> float:
        gaps = [np.inf]
        for key, values in counts.items():
            for value in set(values) - self.values[key]:
                gaps += [abs(value - other) for other in self.values[key]]
                gaps += [left - value for left in self._left(key, axes) if left > value]
        return min(gaps)

    def learn(self, rows: list[dict[Hashable, list[float]]], axes: frozenset[str]) -> None:
        """The main analysis comes first."""
        for counts in rows:
            for key, values in counts.items():
                self.values[key].update(values)
        parts = {key: values for counts in rows for key, values in counts.items() if len(values) == 1}
        self.whole = parts if self.whole is None else self.whole
        for key, (value,) in parts.items() if axes else ():
            left = self._left(key, axes)
            self.remainders[key, axes] = left | {each - value for each in left if each > value}

    def _left(self, key: Hashable, axes: frozenset[str]) -> set[float]:
        return self.remainders.get((key, axes), set((self.whole or {}).get(key, ())))


def _counts(row: Any) -> dict[Hashable, list[float]]:
    """What the row's ratio and interval would give back."""
    pair, has_end = (row.parent, row.child, row.transition), not np.isnan(row.until)
    # Both methods count the same people in a window with an end. Otherwise only the network has prevalent parents.
    window = (row.since, row.until) if has_end else (row.method, str(row.since))
    counts: dict[Hashable, list[float]] = {(pair, "with the parent", window): [row.events]}
    if row.method == NETWORK:  # Comparators are matched anew in each analysis, so their events tell nothing.
        counts[pair, "without the parent"] = [row.without_parent]
    # In the same cohort, other windows or a lag cut the same events at other times.
    counts[pair, "from some time on", row.method, row.child_events] = [row.onwards, row.onwards - row.events]
    return counts


def _with_counts(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.astype(dict.fromkeys(rows.columns.difference(PAIR), float) | dict.fromkeys(PAIR, "str"))
    is_overall, pairs = rows["since"].isna(), [rows[name] for name in PAIR]
    latest_first = rows["events"].mask(is_overall, 0).loc[rows["since"].sort_values(ascending=False).index]
    with_parent = rows["events"].where(is_overall).groupby(pairs).transform("max")
    onwards = latest_first.groupby(pairs).cumsum().mask(is_overall, rows["events"])
    return rows.assign(onwards=onwards, without_parent=rows["child_events"] - with_parent)


def _in_order(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows that are to be compared stand together, with the main analysis's first."""
    rows = pd.concat(tables, ignore_index=True)
    rows["pair"] = rows.groupby(PAIR[:3], sort=False).ngroup()
    order = ["pair", "method", "since", "until"]
    return rows.sort_values(order, ascending=[True, False, True, True], na_position="first", ignore_index=True)
