"""People as they were on their first day at risk."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.description.person_time import at_risk
from multimorbid.errors import InputError
from multimorbid.outputs import first_few

_HAS_IT = pd.CategoricalDtype(["no", "yes"])


class Characteristic(NamedTuple):
    """A covariate, the latest value of a measurement, or whether a condition is present."""

    name: str
    condition: int | None = None

    def at_entry(self, shard: Shard) -> pd.Series:
        if self.condition is not None:
            holder, condition = conditions_at(shard, entry_ages(shard))
            has_it = np.bincount(holder[condition == self.condition], minlength=len(shard))
            return pd.Series(pd.Categorical.from_codes(has_it, dtype=_HAS_IT))
        if self.name in shard.covariates:
            return shard.covariates[self.name]
        return shard.values_at(np.arange(len(shard)), entry_ages(shard), [self.name])[self.name]


def characteristics_of(cohort: Cohort) -> dict[str, Characteristic]:
    """By every name and label. A column outranks a condition of the same name."""
    conditions = [Characteristic(name, place) for place, name in enumerate(cohort.conditions["condition"])]
    columns = [Characteristic(name) for name in cohort.variables]
    labelled = dict(zip(cohort.conditions["label"], conditions, strict=True))
    return labelled | {each.name: each for each in (*conditions, *columns)}


def characteristic_named(cohort: Cohort, name: str, option: str) -> Characteristic:
    known = characteristics_of(cohort)
    if found := known.get(name) or {key.casefold(): each for key, each in known.items()}.get(name.casefold()):
        return found
    raise InputError(
        f"{option} cannot be {name!r}: the cohort has no such column. It has: {', '.join(cohort.variables) or 'none'}. "
        f"A condition will also do: {first_few(list(cohort.conditions['condition'][cohort.common]))}."
    )


def entry_ages(shard: Shard) -> np.ndarray:
    """NaN for someone who is never at risk."""
    spans, ages = at_risk(shard), np.full(len(shard), np.nan)
    who, first = np.unique(spans.who, return_index=True)
    ages[who] = spans.start[first]
    return ages


def conditions_at(shard: Shard, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A pair of person and condition for each condition that people have at these ages."""
    episodes = shard.episodes
    owner = owners(episodes.offsets)
    held = (episodes.onset <= ages[owner]) & (ages[owner] < episodes.end)
    return owner[held], episodes.condition[held]
