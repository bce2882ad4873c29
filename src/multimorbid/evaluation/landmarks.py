"""The moments that predictions are made from: what was known then, and what followed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.errors import InputError
from multimorbid.network import profiles_of

UNKNOWN = -1
BAND_YEARS = 5
_MOST_ROWS, _MOST_CELLS = 250_000, 40_000_000
# Five calendar years can be a day short of 5 × 365.25 days, and an event on the last day comes before the end.
_GRACE = 2 / 365.25
# Above any age or time, so that `person * SPAN + age` sorts by person and then age.
SPAN = 4096.0


@dataclass(frozen=True)
class Landmarks:
    """A row for each person and moment, in order of both. Death is the last of the outcomes."""

    rows: pd.DataFrame
    """person (from 0), age, entry_age, year, and the years until observation ends (followed) and death, if any."""
    covariates: pd.DataFrame
    conditions: tuple[str, ...]
    have: np.ndarray
    """rows × conditions, int8: 1, 0 or UNKNOWN."""
    times: np.ndarray
    status: np.ndarray
    """times × outcomes × rows, int8: has had it since the landmark or, in a panel, has it at that visit."""
    onset: np.ndarray | None
    """outcomes × rows: years until it is first present. `None` for a panel."""
    has_ages: bool
    is_sample: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_panel(self) -> bool:
        return self.onset is None

    def profiles(self) -> pd.DataFrame:
        """Everything but conditions that a model may know at the landmark."""
        return self.covariates.assign(**{name: self.rows[name] for name in ("age", "entry_age", "year")})

    def bands(self) -> tuple[np.ndarray, pd.DataFrame]:
        """Each row's band of age and sex, and the bands."""
        sex = self.covariates["sex"].astype(object).fillna("") if "sex" in self.covariates else ""
        age = self.rows["age"] // BAND_YEARS * BAND_YEARS if self.has_ages else np.nan
        groups = self.rows.assign(sex=sex, age=age).groupby(["sex", "age"], dropna=False)
        return groups.ngroup().to_numpy(np.int64, copy=True), groups.size().index.to_frame(index=False)


def parse_at(at: Sequence[float | str], cohort: Cohort) -> np.ndarray | None:
    """The ages asked for, which may be none, or `None` for entry."""
    if [str(item).strip().lower() for item in at] == ["entry"]:
        return None
    ages = np.asarray(pd.to_numeric(list(at), errors="coerce"), float)
    if not np.all((ages >= 0) & (ages <= limits.AGE)):
        raise InputError(f"--at takes ages from 0 to {limits.AGE}, such as 50,60, or the word entry.")
    if len(ages) and not cohort.has_ages:
        raise InputError("This panel has no ages to predict from. Leave out --at, or give --at entry.")
    return np.unique(ages)


def find_landmarks(
    cohort: Cohort, ages: np.ndarray | None, conditions: Sequence[str], times: np.ndarray, training: bool = False
) -> Landmarks:
    """The landmarks of the cohort's first people, a random sample, up to a limit that bounds time and memory."""
    columns = pd.Index(cohort.conditions["condition"]).get_indexer(list(conditions))
    most = min(_MOST_ROWS, _MOST_CELLS * (3 if training else 1) // (len(times) * (len(columns) + 1)))
    pieces: list[Landmarks] = []
    people = 0
    for part in cohort.shards:
        shard = part.load()
        person, age, end = (_at_visits if cohort.is_panel else _in_periods)(shard, ages)
        room = most - sum(map(len, pieces))
        kept = person < (person[room] if len(person) > room else len(shard))
        pieces.append(_describe(cohort, shard, person[kept], age[kept], end[kept], columns, times))
        pieces[-1].rows["person"] += people
        people += len(shard)
        if not kept.all():
            break
    rows = pd.concat([piece.rows for piece in pieces], ignore_index=True)
    return Landmarks(
        rows.assign(person=pd.factorize(rows["person"])[0]),
        pd.concat([piece.covariates for piece in pieces], ignore_index=True),
        tuple(conditions),
        np.concatenate([piece.have for piece in pieces]),
        times,
        np.concatenate([piece.status for piece in pieces], axis=2),
        None if cohort.is_panel else np.hstack([piece.onset for piece in pieces if piece.onset is not None]),
        cohort.has_ages,
        is_sample=not kept.all(),
    )


def _in_periods(shard: Shard, ages: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Person, age and end of unbroken observation."""
    owner = owners(shard.periods.offsets)
    start, end = np.fmax(shard.periods.start, shard.entry[owner]), shard.periods.end
    if ages is None:
        period = np.flatnonzero(start < end)
        period = period[np.unique(owner[period], return_index=True)[1]]
        return owner[period], start[period], end[period]
    ages = ages if len(ages) else np.arange(0.0, limits.AGE, BAND_YEARS)
    period, which = np.nonzero((start[:, None] <= ages) & (ages < end[:, None]))
    return owner[period], ages[which], end[period]


def _at_visits(shard: Shard, ages: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Person, age and end of observation: the first visit, or the first in the year after each of `ages`."""
    owner, age = owners(shard.visits.offsets), shard.visits.age
    if ages is None or not len(ages):
        visit = np.unique(owner, return_index=True)[1]
    else:
        which = np.searchsorted(ages, age, side="right") - 1
        visit = np.flatnonzero((which >= 0) & (age - ages[which] < 1))
        visit = visit[np.unique(owner[visit].astype(np.int64) * len(ages) + which[visit], return_index=True)[1]]
    end = np.where(np.isfinite(shard.death), shard.death, -np.inf)
    np.maximum.at(end, owner, age)
    np.maximum.at(end, owners(shard.periods.offsets), shard.periods.end)
    return owner[visit], age[visit], end[owner[visit]]


def _describe(
    cohort: Cohort,
    shard: Shard,
    person: np.ndarray,
    age: np.ndarray,
    end: np.ndarray,
    columns: np.ndarray,
    times: np.ndarray,
) -> Landmarks:
    death = np.where(shard.death[person] <= end, shard.death[person] - age, np.inf)
    followed = end - age + _GRACE
    rows = pd.DataFrame(
        {"person": person, "age": age, "year": shard.birth[person] + age, "followed": followed, "death": death}
    )
    rows["entry_age"] = np.fmin(profiles_of(shard)["entry_age"].to_numpy()[person], age)
    covariates = shard.values_at(person, age)
    died = death <= times[:, None]
    no_news = np.where(died | (followed >= times[:, None]), 0, UNKNOWN).astype(np.int8)[:, None]
    if cohort.is_panel:
        onset = None
        have = _flags(shard, person, age, columns, 1e-6)
        flags = np.stack([_flags(shard, person, age + time, columns, min(time, 1) / 2).T for time in times])
        status = np.where(died[:, None], np.int8(0), flags)
        status = np.concatenate([status, np.where(died[:, None], np.int8(1), no_news)], axis=1)
    else:
        onset = np.vstack([_onsets(shard, person, age, end, columns, len(cohort.conditions)), death.astype(np.float32)])
        have = (onset[:-1] == 0).T.astype(np.int8)
        status = np.where(onset <= times.astype(np.float32)[:, None, None], np.int8(1), no_news)
    if "sex" in covariates:
        only = cohort.conditions["sex"].to_numpy()[columns]
        for sex, other in (("F", "M"), ("M", "F")):
            others = np.flatnonzero((covariates["sex"] == other).to_numpy())
            status[:, np.flatnonzero(only == sex)[:, None], others] = UNKNOWN
    names = tuple(cohort.conditions["condition"].iloc[columns])
    return Landmarks(rows, covariates, names, have, times, status, onset, cohort.has_ages)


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
    episode = np.arange(len(row)) + np.repeat(episodes.offsets[person] - (np.cumsum(counts) - counts), counts)
    place = np.full(conditions, -1)
    place[columns] = np.arange(len(columns))
    column, began = place[episodes.condition[episode]], episodes.onset[episode]
    seen = (column >= 0) & (began <= end[row]) & (episodes.end[episode] > age[row])
    onset = np.full((len(columns), len(person)), np.inf, np.float32)
    np.minimum.at(onset, (column[seen], row[seen]), np.maximum(began - age[row], 0)[seen].astype(np.float32))
    return onset
