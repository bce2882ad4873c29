"""The deaths that follow a moment in people's lives, against those of everyone of the same age and sex."""

import numpy as np

from multimorbid.cohort import Cohort, Shard
from multimorbid.cohort.sex import SEXES
from multimorbid.compute import sum_over_shards
from multimorbid.description.intervals import poisson_ratio
from multimorbid.description.person_time import SINGLE_YEARS, Spans, at_risk, deaths_and_years

AFTERMATH = ("deaths", "person_years", "expected_deaths")
MORTALITY = poisson_ratio("mortality_ratio", "deaths", "expected_deaths", prefix="mortality_")
_AGES = len(SINGLE_YEARS) + 1


def death_rates(cohort: Cohort) -> np.ndarray:
    """Sexes × years of age."""
    deaths, years = sum_over_shards(_count, cohort.shards).reshape(2, len(SEXES), _AGES)
    return np.divide(deaths, years, out=np.zeros_like(years), where=years > 0)


def aftermath(shard: Shard, rates: np.ndarray, who: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Rows × `AFTERMATH`, for the time at risk that each of these people has left after each age."""
    spans, sexes, cumulative = at_risk(shard), shard.sex, rates.cumsum(axis=1) - rates

    def hazard(who: np.ndarray, age: np.ndarray) -> np.ndarray:
        year = age.astype(np.int64).clip(0, _AGES - 1)
        cell = sexes[who] * _AGES + year
        return cumulative.take(cell) + rates.take(cell) * (age - year)

    died = np.bincount(spans.who, spans.end_in_death(shard), len(shard))
    in_hazard = Spans(spans.who, hazard(spans.who, spans.start), hazard(spans.who, spans.end))
    return np.column_stack([died[who], spans.remaining(who, age), in_hazard.remaining(who, hazard(who, age))])


def _count(shard: Shard) -> np.ndarray:
    spans, age = at_risk(shard).cut(SINGLE_YEARS)
    return deaths_and_years(shard, spans, shard.sex[spans.who] * _AGES + age, len(SEXES) * _AGES)
