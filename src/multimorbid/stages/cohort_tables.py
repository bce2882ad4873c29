"""The tables that describe a cohort: its flow, its conditions and who is in it."""

from typing import Any

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.cohort.scales import NUMBER_OF_CONDITIONS, Scale, scale_of
from multimorbid.compute import sum_over_shards
from multimorbid.outputs import Table
from multimorbid.release.counts import is_small, rounded
from multimorbid.settings.disclosure import ROUND_TO

_AGE = "Age when first at risk"
_YEARS = "Years at risk"
_CONDITIONS = "Conditions per person"
_DIED = "Died under observation"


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
    } | ({"measurements.csv": _measurements(cohort)} if len(cohort.measurement_flow) else {})


def _measurements(cohort: Cohort) -> Table:
    rows = cohort.measurement_flow.assign(holders=cohort.measurement_flow["people"])
    about = "Rows of each measurement that were kept, or left out for each reason, and the people whose they are."
    return Table(rows, about, counts=("rows", "people"), support=("holders",))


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
        people=_leaving_room(people, cohort.onsets_of, cohort.small_count),
        onsets=cohort.onsets_of,
        holders=people,
        everyone=len(cohort),
    )
    return Table(
        # A code that nobody kept has may be the rare code of somebody who was left out.
        rows[people > 0] if cohort.small_count else rows,
        "People who ever have each condition, and those whose onset was seen.",
        counts=("people", "onsets"),
        support=("holders",),
        shares={"share": ("people", "everyone")},
        exact=rows.assign(people=people),
    )


def _leaving_room(people: np.ndarray, onsets: np.ndarray, largest_hidden: int) -> np.ndarray:
    """People less onsets are those who have a condition on entry.

    Where they are few, and rounding would leave only one or two values for them, the people are rounded the other way.
    """
    least = rounded(people, largest_hidden) - rounded(onsets, largest_hidden) - (ROUND_TO - 1)
    return people - ROUND_TO * (is_small(people - onsets, largest_hidden) & (least > largest_hidden - 2))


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


def _scale(name: str, sample: pd.Series, small_count: int) -> Scale | None:
    return NUMBER_OF_CONDITIONS if name == _CONDITIONS else scale_of(sample, small_count)


def _count_levels(
    shard: Shard, has_ages: bool, included: np.ndarray, scales: dict[str, Scale]
) -> dict[str, np.ndarray]:
    """For each characteristic, the people in each level and then those without a value."""
    measures = _measures(shard, has_ages, included)
    return {
        name: np.bincount(scale.codes(measures[name]), minlength=len(scale.levels) + 1)
        for name, scale in scales.items()
    }
