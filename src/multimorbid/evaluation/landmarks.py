"""What was known at each landmark, and what followed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard, counting, owners
from multimorbid.cohort.sex import sex_codes, who_can_have
from multimorbid.evaluation.moments import BAND_YEARS, At, Moments, moments_of
from multimorbid.inference import people_at

UNKNOWN = -1
_MOST_ROWS, _MOST_CELLS = 250_000, 40_000_000
"""A risk of 1% then has an AUC to about ±0.01, and one model's risks at every horizon fit in 160 MB."""
# Above any age or time, so that `person * SPAN + age` sorts by person and then age.
SPAN = 4096.0


@dataclass(frozen=True)
class Landmarks:
    """A row for each person and moment, in order of both. Death is the last of the outcomes."""

    at: At
    rows: pd.DataFrame
    """person (from 0), age, and the years until observation ends (followed) and death, if any."""
    profiles: pd.DataFrame
    """Everything but conditions that a model may know at the landmark."""
    conditions: tuple[str, ...]
    have: np.ndarray
    """rows × conditions, int8: 1, 0 or UNKNOWN."""
    years_since: np.ndarray
    """rows × conditions: NaN unless the person has it, and infinite if it is long-standing."""
    times: np.ndarray
    status: np.ndarray
    """times × outcomes × rows, int8: has had it since the landmark or, in a panel, has it at that visit."""
    onset: np.ndarray | None
    """outcomes × rows: years until it is first present. `None` for a panel."""
    has_ages: bool
    is_sample: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray) -> Self:
        """Those that are marked."""
        kept = self.rows[rows].reset_index(drop=True)
        return replace(
            self,
            rows=kept.assign(person=pd.factorize(kept["person"])[0]),
            profiles=self.profiles[rows].reset_index(drop=True),
            have=self.have[rows],
            years_since=self.years_since[rows],
            status=self.status.compress(rows, axis=2),
            onset=None if self.onset is None else self.onset.compress(rows, axis=1),
        )

    @property
    def is_panel(self) -> bool:
        return self.onset is None

    def bands(self) -> tuple[np.ndarray, pd.DataFrame]:
        """Each row's band of age and sex, and the bands."""
        sex = self.profiles["sex"].astype(object).fillna("") if "sex" in self.profiles else ""
        age = self.rows["age"] // BAND_YEARS * BAND_YEARS if self.has_ages else np.nan
        groups = self.rows.assign(sex=sex, age=age).groupby(["sex", "age"], dropna=False)
        return groups.ngroup().to_numpy(np.int64, copy=True), groups.size().index.to_frame(index=False)


def find_landmarks(
    cohort: Cohort, at: At, conditions: Sequence[str], times: np.ndarray, allowance: float = 1.0
) -> Landmarks:
    """The landmarks of the cohort's first people, a random sample, up to a limit that bounds time and memory.

    `allowance` multiplies that limit.
    """
    columns = pd.Index(cohort.conditions["condition"]).get_indexer(list(conditions))
    # The times since onset take as much memory as one horizon does.
    most = int(min(_MOST_ROWS, allowance * _MOST_CELLS // (max(len(times), 2) * (len(columns) + 1))))
    pieces: list[Landmarks] = []
    people = 0
    for part in cohort.shards:
        shard = part.load()
        moments = moments_of(shard, at, cohort.is_panel)
        room = most - sum(map(len, pieces))
        kept = moments.person < (moments.person[room] if len(moments.person) > room else len(shard))
        pieces.append(_describe(cohort, shard, at, Moments(*(values[kept] for values in moments)), columns, times))
        pieces[-1].rows["person"] += people
        people += len(shard)
        if not kept.all():
            break
    rows = pd.concat([piece.rows for piece in pieces], ignore_index=True)
    return replace(
        pieces[0],
        rows=rows.assign(person=pd.factorize(rows["person"])[0]),
        profiles=pd.concat([piece.profiles for piece in pieces], ignore_index=True),
        have=np.concatenate([piece.have for piece in pieces]),
        years_since=np.concatenate([piece.years_since for piece in pieces]),
        status=np.concatenate([piece.status for piece in pieces], axis=2),
        onset=None if cohort.is_panel else np.hstack([piece.onset for piece in pieces if piece.onset is not None]),
        is_sample=not kept.all(),
    )


def _describe(
    cohort: Cohort, shard: Shard, at: At, moments: Moments, columns: np.ndarray, times: np.ndarray
) -> Landmarks:
    person, age, end = moments
    death, followed = moments.years_to_death(shard), moments.years_followed
    rows = pd.DataFrame({"person": person, "age": age, "followed": followed, "death": death})
    names = tuple(cohort.conditions["condition"].iloc[columns])
    people = people_at(shard, person, age, cohort, names)
    # Categories keep the whole cohort's levels, so that every set of landmarks gives the same columns.
    categories = shard.values_at(person, age).select_dtypes("category")
    profiles = pd.DataFrame({**people.profiles, **categories})
    died = death <= times[:, None]
    no_news = np.where(died | (followed >= times[:, None]), 0, UNKNOWN).astype(np.int8)[:, None]
    if cohort.is_panel:
        onset = None
        have = _flags(shard, person, age, columns, 1e-6)
        years_since = np.where(have == 1, np.float32(np.inf), np.float32(np.nan))
        flags = np.stack([_flags(shard, person, age + time, columns, min(time, 1) / 2).T for time in times])
        status = np.where(died[:, None], np.int8(0), flags)
        status = np.concatenate([status, np.where(died[:, None], np.int8(1), no_news)], axis=1)
    else:
        onset = np.vstack([_onsets(shard, person, age, end, columns, len(cohort.conditions)), death.astype(np.float32)])
        have, years_since = people.states.astype(np.int8), people.years_since
        status = np.where(onset <= times.astype(np.float32)[:, None, None], np.int8(1), no_news)
    if "sex" in profiles:
        limited_to = sex_codes(cohort.conditions["sex"])[columns]
        limited = np.flatnonzero(limited_to)
        others, which = np.nonzero(~who_can_have(sex_codes(profiles["sex"].astype(object)), limited_to[limited]))
        status[:, limited[which], others] = UNKNOWN
    return Landmarks(at, rows, profiles, names, have, years_since, times, status, onset, cohort.has_ages)


def _flags(shard: Shard, person: np.ndarray, age: np.ndarray, columns: np.ndarray, within: float) -> np.ndarray:
    """The flags of each person's visit nearest to `age`, if it is less than `within` years away."""
    visits = owners(shard.visits.offsets) * SPAN + shard.visits.age
    wanted = person * SPAN + age
    nearest = np.searchsorted((visits[1:] + visits[:-1]) / 2, wanted)
    close = np.abs(visits[nearest] - wanted) < within
    return np.where(close[:, None], shard.visits.state[nearest[:, None], columns], np.int8(UNKNOWN))


def _onsets(
    shard: Shard, person: np.ndarray, age: np.ndarray, end: np.ndarray, columns: np.ndarray, conditions: int
) -> np.ndarray:
    """Conditions × landmarks: years until the first onset under unbroken observation, and 0 for those who have it."""
    episodes = shard.episodes
    counts = np.diff(episodes.offsets)[person]
    row = np.repeat(np.arange(len(person)), counts)
    episode = np.repeat(episodes.offsets[person], counts) + counting(counts)
    place = np.full(conditions, -1)
    place[columns] = np.arange(len(columns))
    column, began = place[episodes.condition[episode]], episodes.onset[episode]
    seen = (column >= 0) & (began <= end[row]) & (episodes.end[episode] > age[row])
    onset = np.full((len(columns), len(person)), np.inf, np.float32)
    np.minimum.at(onset, (column[seen], row[seen]), np.maximum(began - age[row], 0)[seen].astype(np.float32))
    return onset
