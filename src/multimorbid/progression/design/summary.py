"""What the design needs to know of the covariates: a sample of people, each level's count, and safe bounds."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.compute import map_shards
from multimorbid.network import profiles_of
from multimorbid.network.design import CLOCKS
from multimorbid.network.expressions import evaluate
from multimorbid.network.factors import as_level, numbers
from multimorbid.progression.design.changing import extremes_held, levels_held, with_later_values

_SAMPLE = 50_000
_MOST_LEVELS_COUNTED = 1_000
_PEOPLE_PER_EXTREME = 200
_MOST_EXTREMES = 10  # Enough to stop a few mistyped values from setting a number's range.


@dataclass(frozen=True)
class CovariateSummary:
    sample: pd.DataFrame
    """People with time at risk, each at a random moment of it."""
    onsets: pd.DataFrame
    """The age and year of the sample's onsets."""
    levels: dict[str, Counter[str | None]]
    """People who are ever at each level of a categorical variable. `None` is missing."""
    missing: dict[tuple[str, str], int]
    bounds: dict[tuple[str, str], tuple[float, float] | None]
    """By variable and expression. Each leaves out the few most extreme people."""
    fewest: int
    """The people that a level needs for a term of its own, and that lie at or beyond each bound."""
    strays: int
    """A missing value needs more people than this, since its term would cost every edge a coefficient."""


def summarise(
    cohort: Cohort, categories: Sequence[str], expressions: Sequence[tuple[str, str]], seed: int, fewest: int
) -> CovariateSummary:
    tail = max(fewest, 1 + min(len(cohort) // _PEOPLE_PER_EXTREME, _MOST_EXTREMES))
    levels: dict[str, Counter[str | None]] = {variable: Counter() for variable in categories}
    missing = dict.fromkeys(expressions, 0)
    ends = dict.fromkeys(expressions, (np.empty(0), np.empty(0)))
    for counts, tails in map_shards(_summarise_shard, cohort.shards, categories, expressions, tail):
        for variable in categories:
            levels[variable].update(counts[variable])
        for key, (absent, lowest, highest) in tails.items():
            missing[key] += absent
            ends[key] = _tails(np.append(ends[key][0], lowest), np.append(ends[key][1], highest), tail)
    bounds = {key: _bounds(*ends[key], tail, key) or _bounds(*ends[key], fewest, key) for key in ends}
    return CovariateSummary(*_sample(cohort, seed), levels, missing, bounds, fewest, tail - 1)


def _bounds(lowest: np.ndarray, highest: np.ndarray, depth: int, key: tuple[str, str]) -> tuple[float, float] | None:
    if len(lowest) < depth or lowest[depth - 1] >= highest[-depth]:
        return None
    return _rounded_outwards(lowest[depth - 1], highest[-depth], key)


def rounded_like(value: float | np.ndarray, scale: float, digits: int = 2) -> np.ndarray:
    """`value` to the decimal place of the given significant digit of `scale`."""
    return np.round(value, digits - 1 - math.floor(math.log10(scale)))


def _rounded_outwards(low: float, high: float, key: tuple[str, str]) -> tuple[float, float]:
    span = high - low
    is_age = key in (("age", "x"), ("entry_age", "x"))
    step = 5.0 if is_age and span > 10 else 10.0 ** (math.floor(math.log10(span / 2)) - 1)
    return float(f"{math.floor(low / step + 1e-9) * step:.15g}"), float(f"{math.ceil(high / step - 1e-9) * step:.15g}")


def _tails(lows: np.ndarray, highs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.sort(lows)[:count], np.sort(highs)[-count:]


def _observed(shard: Shard) -> tuple[np.ndarray, pd.DataFrame, np.ndarray]:
    """Who has time at risk, their profiles as it starts, and the years from then until it ends."""
    offsets = shard.periods.offsets
    seen = np.diff(offsets) > 0
    profiles = profiles_of(shard)[seen].reset_index(drop=True)
    return seen, profiles, shard.periods.end[offsets[1:][seen] - 1] - profiles["age"].to_numpy()


def _summarise_shard(
    shard: Shard, categories: Sequence[str], expressions: Sequence[tuple[str, str]], tail: int
) -> tuple[dict[str, dict[str | None, int]], dict[tuple[str, str], tuple[int, np.ndarray, np.ndarray]]]:
    _, profiles, span = _observed(shard)
    counts, tails = {}, {}
    for variable in categories:
        held = levels_held(shard, variable) if variable in shard.readings else profiles[variable]
        found = held.value_counts(dropna=False).head(_MOST_LEVELS_COUNTED)
        counts[variable] = {None if pd.isna(level) else as_level(level): int(n) for level, n in found.items() if n}
    for variable, expression in expressions:
        if variable in shard.readings:
            absent, lows, highs = extremes_held(shard, variable, expression)
            tails[variable, expression] = absent, *_tails(lows, highs, tail)
            continue
        start = numbers(profiles, variable)
        first, last = evaluate(expression, start), evaluate(expression, start + span * (variable in CLOCKS))
        if variable in CLOCKS and expression != "x":
            last = np.where(np.isnan(last), first, last)
            first = np.where(np.isnan(first), last, first)
        known = ~np.isnan(first)
        lows, highs = np.minimum(first, last)[known], np.maximum(first, last)[known]
        tails[variable, expression] = int((~known).sum()), *_tails(lows, highs, tail)
    return counts, tails


def _sample(cohort: Cohort, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    people, onsets = [], []
    for part in cohort.shards:
        shard = part.load()
        seen, profiles, span = _observed(shard)
        later = span * shard.uniform(seed, "moment")[seen]
        if shard.readings:
            profiles = with_later_values(shard, profiles_of(shard), seed)[seen].reset_index(drop=True)
        people.append(profiles.assign(**{clock: profiles[clock] + later for clock in CLOCKS}))
        new = shard.episodes.prevalent == 0
        age = shard.episodes.onset[new]
        onsets.append(pd.DataFrame({"age": age, "year": age + shard.birth[owners(shard.episodes.offsets)[new]]}))
        if sum(map(len, people)) >= _SAMPLE:
            break
    return pd.concat(people, ignore_index=True), pd.concat(onsets, ignore_index=True)
