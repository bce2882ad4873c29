"""People at the moment from which their risks are worked out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard, counting
from multimorbid.network import Network, profiles_of
from multimorbid.network.windows import stages_of

Profiles = Mapping[str, np.ndarray]
"""A value of each variable for each person."""


@dataclass(frozen=True)
class People:
    profiles: Profiles
    years_since: np.ndarray
    """People × conditions: years since each began. Infinite if it is long-standing, and NaN if it is absent."""

    @classmethod
    def having(cls, profiles: Profiles, states: np.ndarray, years_since: np.ndarray | float = np.inf) -> Self:
        """From people × conditions that say who has what."""
        return cls(profiles, np.where(states, years_since, np.nan))

    @classmethod
    def joined(cls, groups: Sequence[Self]) -> Self:
        profiles = {name: np.concatenate([group.profiles[name] for group in groups]) for name in groups[0].profiles}
        return cls(profiles, np.concatenate([group.years_since for group in groups]))

    def __len__(self) -> int:
        return len(self.years_since)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)({name: values[rows] for name, values in self.profiles.items()}, self.years_since[rows])

    @property
    def states(self) -> np.ndarray:
        return ~np.isnan(self.years_since)

    def stages(self, network: Network, years_on: float | np.ndarray = 0.0) -> np.ndarray:
        """If nothing begins or ends. A condition counts as long-standing where its windows change no rate."""
        return stages_of(self.states, np.where(network.timed, self.years_since + years_on, np.inf), network.windows)


def people_at(shard: Shard, rows: np.ndarray, ages: np.ndarray, cohort: Cohort, conditions: Sequence[str]) -> People:
    """What the records had shown of the people in `rows` by those `ages`, that day included. A row may be repeated.

    `conditions` are a model's: one that the cohort lacks is absent. A condition that began outside observed time is
    long-standing, as in the fit, since its date is often only that of registration.
    """
    known = shard.values_at(rows, ages).assign(entry_age=profiles_of(shard)["entry_age"].to_numpy()[rows])
    profiles = {name: known[name].to_numpy() for name in known}
    profiles |= {"age": ages, "year": shard.birth[rows] + ages, "entry_age": np.fmin(profiles["entry_age"], ages)}

    episodes = shard.episodes
    counts = np.diff(episodes.offsets)[rows]
    row = np.repeat(np.arange(len(rows)), counts)
    episode = np.repeat(episodes.offsets[rows], counts) + counting(counts)
    place = pd.Index(conditions).get_indexer(cohort.conditions["condition"])[episodes.condition[episode]]
    since = ages[row] - episodes.onset[episode]
    held = (place >= 0) & (since >= 0) & (ages[row] < episodes.end[episode])
    years_since = np.full((len(rows), len(conditions)), np.nan, np.float32)
    years_since[row[held], place[held]] = np.where(episodes.prevalent[episode], np.inf, since)[held]
    return People(profiles, years_since)
