"""Fewer people, or less of their time, from a cohort that is already made."""

import operator
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.cohort.clock import Clock
from multimorbid.cohort.shard import entries
from multimorbid.description.entry import Characteristic, characteristic_named
from multimorbid.description.person_time import Spans, at_risk
from multimorbid.errors import InputError
from multimorbid.outputs import first_few
from multimorbid.records import DAYS_PER_YEAR
from multimorbid.settings.base import option
from multimorbid.settings.variants import NarrowingSettings
from multimorbid.tables.dates import day_given

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CRITERION = re.compile(r"(.+?)(<=|>=|!=|==?|<|>)(.+)")
_AXES = {"washout": "washout", "min_age": "age", "max_age": "age", "study_start": "date", "study_end": "date"}


class _Bounds(NamedTuple):
    """Dates are days since 1970. A bound is infinite where there is none."""

    further_washout: float
    whole_washout: float
    min_age: float
    max_age: float
    first_day: float
    last_day: float
    in_dates: bool


class _Criterion(NamedTuple):
    characteristic: Characteristic
    sign: str
    values: list[Any]

    def is_met(self, shard: Shard) -> np.ndarray:
        """A blank meets no criterion."""
        own = self.characteristic.at_entry(shard)
        if self.sign in _COMPARISONS:
            return _COMPARISONS[self.sign](own, self.values[0]).to_numpy()
        return (own.notna() & (own.isin(self.values) != (self.sign == "!="))).to_numpy()


def narrowed(cohort: Cohort, settings: NarrowingSettings, made_with: Mapping[str, Any]) -> Cohort:
    """`made_with` has the settings of the cohort, which can be tightened and never loosened."""
    bounds = _bounds(cohort, settings, made_with)
    criteria = [_criterion(cohort, text) for text in _criteria_in(settings.where)]
    if bounds is None and not criteria:
        return cohort
    cohort = cohort.map(_narrowed, bounds, criteria)
    if not any(len(at_risk(part.load()).who) for part in cohort.shards):
        raise InputError("The variant leaves nobody with any time at risk.")
    return cohort


def axes_of(settings: NarrowingSettings) -> frozenset[str]:
    """What the cohort is narrowed by. Variants with the same axes may divide it among them."""
    columns = (_parts(text)[0].casefold() for text in _criteria_in(settings.where))
    return frozenset([*columns, *(axis for name, axis in _AXES.items() if getattr(settings, name) is not None)])


def _bounds(cohort: Cohort, settings: NarrowingSettings, made_with: Mapping[str, Any]) -> _Bounds | None:
    given = {name: value for name in _AXES if (value := getattr(settings, name)) is not None}
    if not given:
        return None
    for name in given:
        if cohort.is_panel:
            raise InputError(f"A variant of a panel cannot take {option(name)}. Make another study from the source.")
        if not {"age": cohort.has_ages, "date": cohort.has_calendar}.get(_AXES[name], True):
            raise InputError(f"{option(name)} needs everyone's {_AXES[name]}s, and the cohort does not have them.")
    asked, made = _as_numbers(given), _as_numbers(made_with)
    for name in asked.keys() & made.keys():
        if asked[name] > made[name] if name == "study_end" else asked[name] < made[name]:
            raise InputError(
                f"The cohort was made with {option(name)} {made_with[name]}, and holds none of the time that "
                f"{given[name]} would add. Make the cohort with the looser value, and a variant with the stricter."
            )
    washout = asked.get("washout", made["washout"])
    ages = asked.get("min_age", 0.0), asked.get("max_age", np.inf)
    days = asked.get("study_start", -np.inf), asked.get("study_end", np.inf)
    return _Bounds(washout - made["washout"], washout, *ages, *days, cohort.has_calendar)


def _as_numbers(settings: Mapping[str, Any]) -> dict[str, float]:
    return {
        name: day_given(settings[name], name) if axis == "date" else settings[name]
        for name, axis in _AXES.items()
        if settings.get(name) is not None
    }


def _criteria_in(where: tuple[str, ...]) -> list[str]:
    """A comma inside a name or a level stays."""
    criteria: list[str] = []
    for piece in ",".join(where).split(",") if where else ():
        if criteria and not (_CRITERION.fullmatch(criteria[-1]) and _CRITERION.fullmatch(piece)):
            criteria[-1] += f",{piece}"
        else:
            criteria.append(piece)
    return criteria


def _parts(text: str) -> list[str]:
    if not (found := _CRITERION.fullmatch(text)):
        raise InputError(f"--where cannot be {text!r}. Write it as in sex=F, region!=North, bmi>=30 or stroke=no.")
    return [part.strip() for part in found.groups()]


def _criterion(cohort: Cohort, text: str) -> _Criterion:
    name, sign, wanted = _parts(text)
    if name.casefold() == "age" and name not in cohort.variables:
        raise InputError("For a range of ages, give --min-age and --max-age in place of --where.")
    characteristic = characteristic_named(cohort, name, "--where's column")
    levels = cohort.variables[characteristic.name] if characteristic.condition is None else ["no", "yes"]
    typed = [wanted] if sign in _COMPARISONS else [value.strip() for value in wanted.split("|")]
    if levels is None:
        try:
            return _Criterion(characteristic, sign, [float(value) for value in typed])
        except ValueError:
            raise InputError(f"--where cannot be {text!r}: the values of {name} are numbers.") from None
    known = {level.casefold(): level for level in levels}
    if sign in _COMPARISONS or any(value.casefold() not in known for value in typed):
        raise InputError(f"--where cannot be {text!r}. Give {name}= or {name}!= and one of: {first_few(levels)}.")
    return _Criterion(characteristic, sign, [known[value.casefold()] for value in typed])


def _narrowed(shard: Shard, bounds: _Bounds | None, criteria: list[_Criterion]) -> Shard:
    shard = _within(shard, bounds) if bounds else shard
    return shard.filter(np.all([each.is_met(shard) for each in criteria], axis=0)) if criteria else shard


def _within(shard: Shard, bounds: _Bounds) -> Shard:
    clock = Clock(bounds.in_dates, np.round((shard.birth - 1970) * DAYS_PER_YEAR, 5))
    who, everyone = owners(shard.periods.offsets), np.arange(len(shard))
    first, last = np.full(len(shard), bounds.min_age), np.full(len(shard), bounds.max_age)
    if np.isfinite(bounds.first_day):
        first = np.maximum(first, clock.years_later(clock.age_on(bounds.first_day), everyone, bounds.whole_washout))
    if np.isfinite(bounds.last_day):
        last = np.minimum(last, clock.age_on(bounds.last_day))
    start = np.maximum(clock.years_later(shard.periods.start, who, bounds.further_washout), first[who])
    end = np.minimum(shard.periods.end, last[who])
    shard = shard.replace(entries(shard.periods._replace(start=start, end=end), start < end))
    spans = Spans(*(column[start < end] for column in (who, start, end)))

    episodes = entries(shard.episodes, shard.episodes.onset <= last[owners(shard.episodes.offsets)])
    owner = owners(episodes.offsets)
    episodes = episodes._replace(
        prevalent=episodes.prevalent | ~spans.hold(owner, episodes.onset),
        end=np.where(episodes.end > last[owner], np.inf, episodes.end),
    )
    contacts = entries(shard.contacts, shard.contacts.age < last[owners(shard.contacts.offsets)])
    died = spans.hold(everyone, shard.death)
    return shard.replace(episodes).replace(contacts).with_columns(death=np.where(died, shard.death, np.inf), died=died)
