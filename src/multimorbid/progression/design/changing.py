"""The values that measurements take while people are followed, and what they do to the design's columns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.cohort import Shard, offsets_of, owners
from multimorbid.network import Components, Design
from multimorbid.network.design import Column, multiply
from multimorbid.network.expressions import evaluate


class Changes(NamedTuple):
    """Just after an `age`, one of a person's columns takes a new `value`. Each person's are in order of age."""

    offsets: np.ndarray
    age: np.ndarray
    column: np.ndarray
    value: np.ndarray


def follow_up(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
    """The ages at which each person's time at risk starts and ends. NaN if they have none."""
    offsets, start, end = shard.periods
    last = np.where(np.diff(offsets) > 0, offsets[1:] - 1, -1)
    return np.append(start, np.nan)[np.where(last < 0, -1, offsets[:-1])], np.append(end, np.nan)[last]


def _taken(shard: Shard, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Person, age and value of the readings that come into force during follow-up."""
    (start, end), (offsets, age, value, _) = follow_up(shard), shard.readings[name]
    person = owners(offsets)
    during = (start[person] < age) & (age < end[person])
    return person[during], age[during], value[during]


def _held(shard: Shard, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Person and value, for every value that is in force at some time during follow-up."""
    start, (person, _, value) = follow_up(shard)[0], _taken(shard, name)
    followed = np.flatnonzero(~np.isnan(start))
    return np.append(followed, person), np.append(shard.readings[name].at(followed, start[followed]), value)


def levels_held(shard: Shard, name: str) -> pd.Series:
    """Each level once for each person who is ever in it, so that counting them counts people."""
    person, value = _held(shard, name)
    is_first = ~pd.DataFrame({"person": person, "value": value}).duplicated().to_numpy()
    return pd.Series(shard.readings[name].typed(value[is_first]))


def extremes_held(shard: Shard, name: str, expression: str) -> tuple[int, np.ndarray, np.ndarray]:
    """The people who ever lack a value; and the lowest and highest of each who has any."""
    person, value = _held(shard, name)
    value, (lowest, highest) = evaluate(expression, value), np.full((2, len(shard)), np.nan)
    np.fmin.at(lowest, person, value)
    np.fmax.at(highest, person, value)
    return len(pd.unique(person[np.isnan(value)])), lowest[~np.isnan(lowest)], highest[~np.isnan(lowest)]


def with_later_values(shard: Shard, profiles: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The shard's profiles, with each person's measurements as at a random moment of follow-up."""
    start, end = follow_up(shard)
    moment = start + (end - start) * shard.uniform(seed, "moment")
    return profiles.assign(
        **{name: each.typed(each.at(np.arange(len(shard)), moment)) for name, each in shard.readings.items()}
    )


def changing_in(design: Design, column: Column) -> tuple[str, ...]:
    """The variables that change during follow-up, among those of a column."""
    return tuple(name for name in design.changing if name in _variables(design, [column]))


def changes_of(shard: Shard, design: Design, columns: Sequence[Column], first: np.ndarray) -> Changes:
    """`first` has each person's `columns` as their follow-up starts."""
    by_names: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for place, column in enumerate(columns):
        by_names[changing_in(design, column)].append(place)
    by_names.pop((), None)
    found = [(np.empty(0, np.int32), np.empty(0), np.empty(0, np.uint16), np.empty(0, np.float32))]
    for names, indices in by_names.items():
        person, age, _ = map(np.concatenate, zip(*(_taken(shard, name) for name in names), strict=True))
        if names[1:]:
            order = _in_order(person, age)
            person, age = person[order], age[order]
        values = columns_at(shard, design, [columns[place] for place in indices], person, age).astype(np.float32)
        before, is_first = np.roll(values, 1, axis=0), np.diff(person, prepend=-1) != 0
        before[is_first] = first[person[is_first]][:, indices]
        row, changed = np.nonzero(values != before)
        found.append((person[row], age[row], np.array(indices, np.uint16)[changed], values[row, changed]))
    person, *rest = map(np.concatenate, zip(*found, strict=True))
    order = _in_order(person, rest[0])
    return Changes(offsets_of(person, len(shard)), *(each[order] for each in rest))


def _in_order(person: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Complex numbers sort by one part and then the other, and a stable sort only merges runs that are in order."""
    return np.argsort(person + 1j * age, kind="stable")


def _variables(design: Design, columns: Sequence[Column]) -> set[str]:
    factors = (design.factors[index] for column in columns for index, _ in column)
    return {each.variable for one in factors for each in (one.factors if isinstance(one, Components) else [one])}


def columns_at(shard: Shard, design: Design, columns: list[Column], rows: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """The `columns`, none of which moves with age or year, of the people in `rows` from just after those `ages`."""
    names = _variables(design, columns)
    profiles = shard.values_at(rows, ages, names)
    if "entry_age" in names:
        profiles["entry_age"] = follow_up(shard)[0][rows]
    used = {index for column in columns for index, _ in column}
    return multiply(columns, {index: design.factors[index].columns(profiles) for index in used}, len(rows))
