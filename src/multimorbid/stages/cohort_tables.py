"""The tables that describe a cohort: its flow, its conditions and who is in it."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.compute import sum_over_shards
from multimorbid.outputs import Table
from multimorbid.release.counts import is_small
from multimorbid.release.tables import POOLED

_AGE = "Age when first at risk"
_YEARS = "Years at risk"
_CONDITIONS = "Conditions per person"
_DIED = "Died under observation"
_FEW_VALUES = 8
_MOST_BANDS = 7


def cohort_tables(cohort: Cohort) -> dict[str, Table]:
    # The records of rare conditions are the total less the named conditions. Where they are few, no total has them.
    rare = is_small(cohort.people_with, cohort.small_count)
    set_aside = rare & is_small(cohort.people_with[rare].sum(), cohort.small_count)
    return {
        "flow.csv": Table(
            _flow(cohort.flow, cohort.people_with[set_aside].sum()),
            "People, event rows and deaths that were read, left out for each reason, and kept.",
            counts=tuple(cohort.flow.columns[1:]),
            total_first=True,
            exact=cohort.flow,
        ),
        "warnings.csv": Table(
            cohort.warnings, "What was lost or had to be assumed, and for how many people or rows.", counts=("count",)
        ),
        "conditions.csv": _conditions(cohort),
        "characteristics.csv": _characteristics(cohort, ~set_aside),
    }


def _flow(flow: pd.DataFrame, set_aside: int) -> pd.DataFrame:
    if not set_aside:
        return flow
    kept = flow.tail(1)
    moved = min(set_aside, kept["events"].item())
    rare = dict.fromkeys(flow, 0) | {"step": "Condition too rare to name", "events": moved}
    return pd.concat([flow.head(-1), pd.DataFrame([rare]), kept.assign(events=kept["events"] - moved)])


def _conditions(cohort: Cohort) -> Table:
    people = cohort.people_with
    rows = cohort.conditions[["condition", "label", "kind"]].assign(
        people=people, onsets=cohort.onsets_of, holders=people, everyone=len(cohort)
    )
    return Table(
        # A code that nobody kept has may be the rare code of somebody who was left out.
        rows[people > 0] if cohort.small_count else rows,
        "People who ever have each condition, and those whose onset was seen.",
        counts=("people", "onsets"),
        support=("holders",),
        shares={"share": ("people", "everyone")},
    )


class _Scale(NamedTuple):
    """The levels of a characteristic and, for a number, where each but the first begins."""

    levels: list[str]
    edges: np.ndarray | None = None


def _characteristics(cohort: Cohort, included: np.ndarray) -> Table:
    rows = []
    if len(cohort):
        # Any shard is a random sample, which is enough to choose bands.
        first = next(shard for part in cohort.shards if len(shard := part.load()))
        sample = _measures(first, cohort.has_ages, included)
        scales = {name: scale for name, values in sample.items() if (scale := _scale(name, values, cohort.small_count))}
        counted = sum_over_shards(_count_levels, cohort.shards, cohort.has_ages, included, scales)
        for name, scale in scales.items():
            levels = zip(
                [*scale.levels, "Never at risk" if name == _AGE else "Not recorded"], counted[name], strict=True
            )
            rows += [(name, level, people, len(cohort)) for level, people in levels if people]
    return Table(
        pd.DataFrame(rows, columns=["characteristic", "level", "people", "everyone"]),
        "People in each level or band of age, follow-up, conditions, death and the covariates.",
        counts=("people",),
        shares={"share": ("people", "everyone")},
        partition=("characteristic", "level"),
    )


def _measures(shard: Shard, has_ages: bool, included: np.ndarray) -> dict[str, pd.Series]:
    periods, episodes = shard.periods, shard.episodes
    at_risk = np.diff(periods.offsets) > 0
    first_age = np.full(len(shard), np.nan)
    first_age[at_risk] = periods.start[periods.offsets[:-1][at_risk]]
    built_in: dict[str, Any] = {_AGE: first_age} if has_ages else {}
    built_in |= {
        _YEARS: np.bincount(owners(periods.offsets), periods.end - periods.start, len(shard)),
        _CONDITIONS: np.bincount(owners(episodes.offsets), episodes.first * included[episodes.condition], len(shard)),
        _DIED: pd.Categorical.from_codes((~shard.died).astype(int), ["Yes", "No"]),
    }
    covariates = {str(name): values for name, values in shard.covariates.items()}
    return {name: pd.Series(values) for name, values in built_in.items()} | covariates


def _scale(name: str, sample: pd.Series, small_count: int) -> _Scale | None:
    if isinstance(sample.dtype, pd.CategoricalDtype):
        return _Scale([str(level) for level in sample.cat.categories])
    if name == _CONDITIONS:
        return _Scale(["0", "1", "2 to 4", "5 to 9", "10 or more"], np.array([1, 2, 5, 10]))
    values = np.sort(sample.to_numpy()[np.isfinite(sample.to_numpy())])
    distinct = np.unique(values)
    are_whole = bool((distinct == np.round(distinct)).all())
    if are_whole and 0 < len(distinct) <= _FEW_VALUES:
        edges = np.column_stack([distinct, np.nextafter(distinct, np.inf)]).ravel()
        return _Scale([POOLED, *(level for value in distinct for level in (f"{value:.0f}", POOLED))], edges)
    is_identifier = are_whole and len(distinct) > len(values) / 2 and distinct[-1] > limits.AGE
    tail = max(small_count, len(values) // 50)
    if is_identifier or len(values) <= 2 * tail + 1:
        return None
    return _bands(values[tail], values[-tail - 1])


def _bands(low: float, high: float) -> _Scale | None:
    """Bands with round edges and open ends, so that no edge is anybody's value, least of all an extreme one."""
    if low == high:
        return None
    power = 10 ** np.floor(np.log10((high - low) / _MOST_BANDS))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= _MOST_BANDS)
    edges = np.round(np.arange(np.floor(low / step) + 1, np.floor(high / step) + 1) * step, 12)
    names = [f"{edge:,.12g}" for edge in edges]
    between = [f"{start} to under {end}" for start, end in pairwise(names)]
    return _Scale([f"Under {names[0]}", *between, f"{names[-1]} or more"], edges)


def _count_levels(
    shard: Shard, has_ages: bool, included: np.ndarray, scales: dict[str, _Scale]
) -> dict[str, np.ndarray]:
    """For each characteristic, the people in each level and then those without a value."""
    measures = _measures(shard, has_ages, included)
    counted = {}
    for name, (levels, edges) in scales.items():
        values = measures[name]
        codes = values.cat.codes.to_numpy() if edges is None else np.searchsorted(edges, values, side="right")
        counted[name] = np.bincount(np.where(values.isna(), len(levels), codes), minlength=len(levels) + 1)
    return counted
