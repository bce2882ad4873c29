"""The ways in which people, or their time, are divided into groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort, Shard
from multimorbid.cohort.scales import Scale, scale_of
from multimorbid.compute import map_shards, sum_over_shards
from multimorbid.description.entry import Characteristic, characteristic_named, characteristics_of
from multimorbid.description.person_time import Spans, at_risk
from multimorbid.errors import InputError
from multimorbid.records import DAYS_PER_YEAR
from multimorbid.settings.base import split_names

EVERYONE, SEX, YEAR = "everyone", "sex", "calendar year"
ALL, NOT_RECORDED = "all", "Not recorded"
MOST_LEVELS = 50
"""Enough for regions or states. Every level adds its own rows to each table, and its own sums to each pass."""
_FEW_WHOLE_NUMBERS = 20
"""Up to this many are codes of groups, such as deciles or twentieths of deprivation. More are a measure, to band."""


@dataclass(frozen=True)
class Grouping:
    """Groups of whole people. Without a scale there is one, of everyone."""

    name: str
    scale: Scale | None = None
    reference: str | None = None
    missing: str = NOT_RECORDED
    """The level of people without a value."""
    condition: int | None = None
    """Where the groups are those with and without a condition on entry."""

    @property
    def levels(self) -> list[str]:
        return [ALL] if self.scale is None else list(dict.fromkeys([*self.scale.levels, self.missing]))

    def codes(self, shard: Shard) -> np.ndarray:
        if self.scale is None:
            return np.zeros(len(shard), np.int64)
        return self.codes_of(Characteristic(self.name, self.condition).at_entry(shard))

    def codes_of(self, values: pd.Series) -> np.ndarray:
        assert self.scale is not None
        indices = {level: place for place, level in enumerate(self.levels)}
        return np.array([indices[level] for level in (*self.scale.levels, self.missing)])[self.scale.codes(values)]

    def divide(self, shard: Shard, spans: Spans) -> tuple[Spans, np.ndarray]:
        """Stretches of time that each lie in one level, and those levels."""
        return spans, self.codes(shard)[spans.who]

    def reference_among(self, person_years: np.ndarray) -> int:
        return self.levels.index(self.reference) if self.reference in self.levels else int(person_years.argmax())

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Levels that are given the same name become one."""
        scale = self.scale and self.scale._replace(levels=[names.get(level, level) for level in self.scale.levels])
        return replace(self, scale=scale, missing=names.get(self.missing, self.missing))


@dataclass(frozen=True)
class CalendarYears(Grouping):
    years: range = range(0)

    @property
    def levels(self) -> list[str]:
        return list(map(str, self.years))

    @property
    def edges(self) -> np.ndarray:
        """Where each year but the first begins: half a day early, so that no date lies on an edge."""
        days = (np.array(self.years[1:], int) - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(int)
        return 1970 + (days - 0.5) / DAYS_PER_YEAR

    def divide(self, shard: Shard, spans: Spans) -> tuple[Spans, np.ndarray]:
        return spans.cut(self.edges, -shard.birth)


def groupings_of(cohort: Cohort, by: Sequence[str], reference: Sequence[str] = ()) -> list[Grouping]:
    """Everyone, each sex where it is known, and the levels of each column, measurement or condition in `by`."""
    chosen = [Characteristic(SEX)] if cohort.covariates.get(SEX) else []
    for name in split_names(by, characteristics_of(cohort)):
        if name in cohort.covariates or name.lower() not in ("none", "age", "year", SEX, YEAR):
            chosen.append(characteristic_named(cohort, name, "--by"))
    groupings = {each.name: _grouped_by(cohort, each) for each in chosen}
    for pair in reference:
        name, _, level = (part.strip() for part in pair.partition("="))
        if name not in groupings or level not in groupings[name].levels:
            known = f"{name} has: {', '.join(groupings[name].levels)}." if name in groupings else ""
            raise InputError(
                f"--reference cannot be {pair!r}. {known or 'Give COLUMN=LEVEL, for sex or a --by column.'}"
            )
        groupings[name] = replace(groupings[name], reference=level)
    return [Grouping(EVERYONE), *groupings.values()]


def people_at_risk(cohort: Cohort, groupings: list[Grouping]) -> tuple[np.ndarray, ...]:
    """For each grouping, those of each level who are ever at risk."""
    return sum_over_shards(_count_levels, cohort.shards, groupings)


def column_named(cohort: Cohort, name: str, option: str) -> str:
    for column in (name, *cohort.covariates):
        if column in cohort.covariates and column.lower() == name.lower():
            return column
    known = ", ".join(cohort.covariates) or "none"
    raise InputError(f"{option} cannot be {name!r}: the cohort has no such column. It has: {known}.")


def calendar_years(cohort: Cohort) -> CalendarYears | None:
    extents = np.concatenate(list(map_shards(_extent, cohort.shards))) if cohort.has_calendar else np.zeros(0)
    # A year to spare at each end costs nothing, since one without person-time gets no row.
    return CalendarYears(YEAR, years=range(int(extents.min()) - 1, int(extents.max()) + 2)) if len(extents) else None


def sample_of(cohort: Cohort) -> Shard:
    """Any shard is a random sample, which is enough to choose bands."""
    return next((shard for part in cohort.shards if len(shard := part.load())), cohort.shards[0].load())


def _grouped_by(cohort: Cohort, characteristic: Characteristic) -> Grouping:
    name, condition = characteristic
    scale = scale_of(characteristic.at_entry(sample_of(cohort)), few_values=_FEW_WHOLE_NUMBERS)
    if scale is None:
        raise InputError(f"--by cannot be {name!r}: its values do not fall into groups. Give a column of a few groups.")
    limits.refuse_above(MOST_LEVELS, len(set(scale.levels)), f"values of {name}", "Give --by a column of a few groups.")
    return Grouping(name, scale, condition=condition)


def _count_levels(shard: Shard, groupings: list[Grouping]) -> tuple[np.ndarray, ...]:
    who = np.unique(at_risk(shard).who)
    return tuple(np.bincount(each.codes(shard)[who], minlength=len(each.levels)) for each in groupings)


def _extent(shard: Shard) -> np.ndarray:
    who, start, end = at_risk(shard)
    birth = shard.birth[who]
    return np.array([(birth + start).min(), (birth + end).max()]) if len(who) else np.zeros(0)
