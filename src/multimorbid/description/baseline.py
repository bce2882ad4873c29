"""Table 1: people as they were on their first day at risk."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard
from multimorbid.cohort.scales import NUMBER_OF_CONDITIONS, Scale, scale_of
from multimorbid.compute import sum_over_shards
from multimorbid.description.cells import crossed
from multimorbid.description.entry import conditions_at, entry_ages
from multimorbid.description.groups import MOST_LEVELS, Grouping, sample_of

PEOPLE, AGE, NUMBER, CONDITION, MEAN = "People", "Age at entry", "Conditions at entry", "Has at entry", "Mean"
_COLUMNS = ["by", "group", "characteristic", "level", "people", "everyone", "mean", "sd", "varied"]


class _Summary(NamedTuple):
    levels: Grouping
    commonest: float | None
    """For a number with a mean, the commonest value in a sample, which sums are taken about."""


class _Entry(NamedTuple):
    """The people who are ever at risk, and a pair of person and condition for each that they then had."""

    measures: pd.DataFrame
    who: np.ndarray
    holder: np.ndarray
    condition: np.ndarray


def baseline_table(cohort: Cohort, groupings: list[Grouping], counted: np.ndarray) -> pd.DataFrame:
    sample = _at_entry(sample_of(cohort), cohort.has_ages, counted).measures
    characteristics = []
    for name, values in sample.items():
        scale = NUMBER_OF_CONDITIONS if name == NUMBER else scale_of(values)
        if scale and len(scale.levels) <= MOST_LEVELS:
            characteristics.append(_Summary(Grouping(str(name), scale), _commonest(values, scale)))
    sums = sum_over_shards(_count, cohort.shards, cohort.has_ages, counted, groupings, characteristics)
    levels = {PEOPLE: [""]} | {each.levels.name: each.levels.levels for each in characteristics}
    levels[CONDITION] = list(cohort.conditions["condition"])
    centres = {each.levels.name: each.commonest for each in characteristics if each.commonest is not None}
    rows: list[dict[str, Any]] = []
    for grouping, name in product(groupings, levels):
        people, everyone = sums[grouping.name, name, ""], sums[grouping.name, PEOPLE, ""][:, 0]
        for place in np.flatnonzero(everyone) if grouping.name != name else ():
            key: dict[str, Any] = {"by": grouping.name, "group": grouping.levels[place], "characteristic": name}
            key["everyone"] = everyone[place]
            rows += [
                key | {"level": levels[name][at], "people": people[place, at]}
                for at in np.flatnonzero(people.any(axis=0))
            ]
            if name in centres:
                rows.append(key | _mean(sums[grouping.name, name, MEAN][:, place], centres[name]))
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.assign(share=table["people"] / table["everyone"])


def _commonest(values: pd.Series, scale: Scale) -> float | None:
    has_own_levels = len(set(scale.levels)) < len(scale.levels)
    is_measured = scale.edges is not None and scale is not NUMBER_OF_CONDITIONS and not has_own_levels
    return float(values.mode().iloc[0]) if is_measured else None


def _mean(moments: np.ndarray, centre: float) -> dict[str, Any]:
    """`varied` is the people whose value is not the commonest, on whom the mean chiefly rests."""
    known, varied, total, squares = moments
    with np.errstate(invalid="ignore", divide="ignore"):
        spread = np.sqrt(max(squares - total**2 / known, 0) / (known - 1))
        return {"level": MEAN, "mean": centre + total / known, "sd": spread, "varied": varied or known}


def _at_entry(shard: Shard, has_ages: bool, counted: np.ndarray) -> _Entry:
    age = entry_ages(shard)
    who, (holder, condition) = np.flatnonzero(~np.isnan(age)), conditions_at(shard, age)
    own = ({AGE: age} if has_ages else {}) | {NUMBER: np.bincount(holder, counted[condition], len(shard))}
    measured = shard.values_at(np.arange(len(shard)), age, shard.readings.keys() - set(shard.covariates))
    covariates = shard.covariates.join(measured).drop(columns=[PEOPLE, CONDITION, *own], errors="ignore")
    return _Entry(pd.DataFrame(own).join(covariates).iloc[who], who, holder, condition)


def _count(
    shard: Shard, has_ages: bool, counted: np.ndarray, groupings: list[Grouping], characteristics: list[_Summary]
) -> dict[tuple[str, str, str], np.ndarray]:
    entry, sums = _at_entry(shard, has_ages, counted), {}
    for grouping in groupings:
        codes, size = grouping.codes(shard), len(grouping.levels)
        group = codes[entry.who]
        sums[grouping.name, PEOPLE, ""] = crossed(group, size, np.zeros_like(group), 1)
        sums[grouping.name, CONDITION, ""] = crossed(codes[entry.holder], size, entry.condition, len(counted))
        for levels, commonest in characteristics:
            values = entry.measures[levels.name]
            sums[grouping.name, levels.name, ""] = crossed(group, size, levels.codes_of(values), len(levels.levels))
            if commonest is not None:
                known = np.isfinite(values.to_numpy())
                apart = values.to_numpy()[known] - commonest
                powers = np.ones(len(apart)), apart != 0, apart, apart**2
                sums[grouping.name, levels.name, MEAN] = np.array(
                    [np.bincount(group[known], p, size) for p in powers], float
                )
    return sums
