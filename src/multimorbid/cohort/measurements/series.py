"""One shard's rows of measurements, made into each person's readings."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimorbid import limits
from multimorbid.cohort.clock import Clock
from multimorbid.cohort.measurements.plan import Measure, Outcome
from multimorbid.cohort.readings import Readings
from multimorbid.cohort.shard import Shard, offsets_of


class Line(NamedTuple):
    """A row of the account."""

    measurement: str
    unit: str
    outcome: Outcome


class Counts(NamedTuple):
    rows: Counter[Line]
    people: Counter[Line]


class _Values(NamedTuple):
    who: np.ndarray
    age: np.ndarray
    value: np.ndarray

    def where(self, keep: np.ndarray) -> "_Values":
        return _Values(self.who[keep], self.age[keep], self.value[keep])


def with_readings(
    shard: Shard, people: pa.Table, rows: pa.Table, measures: list[Measure], in_dates: bool
) -> tuple[Shard, Counts]:
    """`people` are the shard's before the cohort rules left any out, and `rows` are as the catalogue numbered them."""
    identifiers = pc.dictionary_encode(rows["person"].combine_chunks(), null_encoding="encode")
    everyone, identity = people["person"].combine_chunks(), identifiers.indices.to_numpy()
    is_listed = pc.is_in(identifiers.dictionary, everyone).to_numpy(zero_copy_only=False)
    position = pc.index_in(identifiers.dictionary, shard.person).fill_null(-1).to_numpy()
    of_person = np.select([~is_listed, position < 0], [Outcome.NO_PERSON, Outcome.LEFT_OUT], Outcome.KEPT).astype(
        np.int8
    )
    births = people["birth"].take(pc.index_in(shard.person, everyone)).to_numpy()
    clock = Clock(in_dates, np.append(births, np.nan))  # The last serves those who are not in the shard.

    kind, times, values = (rows[name].to_numpy() for name in ("kind", "time", "value"))
    order = np.argsort(kind.astype(np.min_scalar_type(kind.max(initial=0))), kind="stable")
    of_kind = dict(enumerate(np.split(order, np.cumsum(np.bincount(kind))[:-1])))
    counts, readings = Counts(Counter(), Counter()), {}
    for measure in measures:
        parts = [of_kind.get(source.kind, order[:0]) for source in measure.sources]
        own, units = np.concatenate(parts), sorted({source.unit for source in measure.sources})
        value, outcome = _read(measure, [values[part] for part in parts])
        who = position[identity[own]]
        found = _Values(who, clock.age(times[own], who), value)
        outcome = np.minimum.reduce([outcome, of_person[identity[own]], _by_time(found.age)])
        if measure.is_used:
            kept = np.flatnonzero(outcome == Outcome.KEPT)
            daily, contradicted = _one_a_day(found.where(kept), measure.has_mean)
            outcome[kept[contradicted]] = Outcome.CONTRADICTED
            readings[measure.name] = _readings(daily, measure, shard, clock)
        unit = np.repeat([units.index(source.unit) for source in measure.sources], list(map(len, parts)))
        _count(unit * len(Outcome) + outcome, identity[own], measure.name, units, counts)
    return shard.with_readings(readings), counts


def _read(measure: Measure, parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """From each source's values, the numbers or levels, and what the value alone says of each row."""
    outcome = np.repeat(np.array([source.outcome for source in measure.sources], np.int8), list(map(len, parts)))
    value = np.concatenate(parts)
    outcome[np.isnan(value) & (outcome > Outcome.BLANK)] = Outcome.BLANK
    if measure.levels is not None:
        levels = (pd.Series(part).map(source.level_of) for part, source in zip(parts, measure.sources, strict=True))
        return np.concatenate([each.to_numpy(float) for each in levels]), outcome
    is_wild = (value < measure.bounds[0]) | (value > measure.bounds[1]) | np.isin(value, measure.placeholders)
    outcome[is_wild & (outcome == Outcome.KEPT)] = Outcome.IMPOSSIBLE
    return value, outcome


def _by_time(age: np.ndarray) -> np.ndarray:
    faults = [np.isnan(age), (age < 0) | (age > limits.AGE)]
    return np.select(faults, [Outcome.NO_TIME, Outcome.IMPOSSIBLE_TIME], Outcome.KEPT).astype(np.int8)


def _one_a_day(rows: _Values, has_mean: bool) -> tuple[_Values, np.ndarray]:
    """In order of person and age; and the rows whose levels or codes contradict each other.

    Numbers of one day give the mean of their different values, so that a row copied twice changes nothing.
    """
    order = np.argsort(rows.age)
    order = order[np.argsort(rows.who[order].astype(np.min_scalar_type(rows.who.max(initial=0))), kind="stable")]
    rows = rows.where(order)
    opens = (np.diff(rows.who, prepend=-1) != 0) | (np.diff(rows.age, prepend=-1) != 0)
    day, daily = np.cumsum(opens) - 1, rows.where(opens)
    shared = np.bincount(day)[day] > 1
    different = np.unique(day[shared] + 1j * rows.value[shared])
    sizes, sums = (np.bincount(different.real.astype(int), each, len(daily.who)) for each in (None, different.imag))
    several = sizes > 1
    if not has_mean:
        return daily.where(~several), order[several[day]]
    daily.value[several] = sums[several] / sizes[several]
    return daily, order[:0]


def _readings(rows: _Values, measure: Measure, shard: Shard, clock: Clock) -> Readings:
    """With an entry wherever a value expires, and none that only repeats the one before."""
    if np.isfinite(measure.years):
        ends = clock.years_later(rows.age, rows.who, measure.years)
        expires = np.flatnonzero((np.diff(rows.who, append=-1) != 0) | (ends < np.roll(rows.age, -1)))
        rows = _inserted(rows, expires + 1, _Values(rows.who, ends, np.full(len(ends), np.nan)).where(expires))
    if measure.is_covariate:
        first, everyone = shard.covariates[measure.name], np.arange(len(shard))
        codes = (
            first
            if measure.levels is None
            else first.astype(object).map({n: at for at, n in enumerate(measure.levels)})
        )
        firsts = _Values(everyone, np.full(len(shard), -np.inf), codes.to_numpy(float))
        rows = _inserted(rows, np.searchsorted(rows.who, everyone), firsts.where(everyone))
    rows = rows.where((np.diff(rows.who, prepend=-1) != 0) | (rows.value != np.roll(rows.value, 1)))
    return Readings(offsets_of(rows.who, len(shard)), rows.age, rows.value, measure.levels)


def _inserted(rows: _Values, before: np.ndarray, new: _Values) -> _Values:
    return _Values(*(np.insert(old, before, more) for old, more in zip(rows, new, strict=True)))


def _count(line: np.ndarray, identity: np.ndarray, name: str, units: list[str], counts: Counts) -> None:
    for number, rows in enumerate(np.bincount(line).tolist()):
        if rows:
            key = Line(name, units[number // len(Outcome)], Outcome(number % len(Outcome)))
            counts.rows[key], counts.people[key] = rows, int(np.count_nonzero(np.bincount(identity[line == number])))
