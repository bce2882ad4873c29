"""Which people, or which years, are kept from the fit."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.cohort.clock import DAY
from multimorbid.cohort.shard import entries
from multimorbid.description.groups import column_named
from multimorbid.errors import InputError
from multimorbid.outputs import first_few
from multimorbid.settings.evaluation import EvaluationSettings
from multimorbid.tables.dates import day_given


def split(cohort: Cohort, settings: EvaluationSettings) -> tuple[Cohort, Cohort]:
    """What is fitted to, and what is judged: together, a random sample of about `evaluation_people`."""
    most = settings.evaluation_people
    if settings.hold_out is None:
        return first_people(cohort, most).split(settings.held_out, settings.seed)
    parts = (_by_level if "=" in settings.hold_out else _by_date)(cohort, settings.hold_out.strip())
    for part, side in zip(parts, ("to fit to", "to judge on"), strict=True):
        if not any(len(shard.load()) for shard in part.shards):
            raise InputError(f"--hold-out {settings.hold_out} leaves nobody {side}.")
    if len(cohort) <= most:
        return parts
    # Each side is sampled by itself, so that a small site is judged on all its people.
    judged = max(int(most * settings.held_out), 1)
    return first_people(parts[0], max(most - judged, 1)), first_people(parts[1], judged)


def first_people(cohort: Cohort, most: int) -> Cohort:
    """People are in random order, so the first are a fair sample."""
    ends = accumulate(len(part.load()) for part in cohort.shards)
    whole, surplus = next(((place, end - most) for place, end in enumerate(ends) if end > most), (0, 0))
    if not surplus:
        return cohort
    last = cohort.shards[whole].load()
    return replace(cohort, shards=[*cohort.shards[:whole], last.filter(np.arange(len(last)) < len(last) - surplus)])


def _by_level(cohort: Cohort, pair: str) -> tuple[Cohort, Cohort]:
    name, _, text = map(str.strip, pair.partition("="))
    column = column_named(cohort, name, "--hold-out's column")
    level: str | float | None
    if (levels := cohort.covariates[column]) is None:
        try:
            level = float(text)
        except ValueError:
            raise InputError(f"--hold-out cannot be {pair!r}: the values of {column} are numbers.") from None
    elif (level := next((each for each in levels if each.casefold() == text.casefold()), None)) is None:
        raise InputError(f"--hold-out cannot be {pair!r}: {column} has no such level. It has: {first_few(levels)}.")
    return cohort.map(_without_level, column, level), cohort.where(column, level)


def _without_level(shard: Shard, column: str, level: str | float) -> Shard:
    return shard.filter(~shard.covariates[column].isin([level]).to_numpy())


def _by_date(cohort: Cohort, text: str) -> tuple[Cohort, Cohort]:
    try:
        eve = 1970 + (day_given(text, "hold_out") - 1) * DAY
    except InputError:
        raise InputError(f"--hold-out cannot be {text!r}. Give COLUMN=LEVEL, or a date as YYYY-MM-DD.") from None
    if not cohort.has_calendar:
        raise InputError("--hold-out with a date needs everyone's date of birth, and this cohort has only ages.")
    return cohort.map(_until, eve), cohort.map(_after, eve)


def _age_in(shard: Shard, year: float) -> np.ndarray:
    """A hair late, so that no rounding puts that day's records after it."""
    return year - shard.birth + 1e-7


def _until(shard: Shard, year: float) -> Shard:
    """The records as they would have stood then."""
    age, periods, episodes = _age_in(shard, year), shard.periods, shard.episodes
    cut: dict[type, np.ndarray] = {
        type(ragged): age[owners(ragged.offsets)] for ragged in (periods, episodes, shard.contacts, shard.visits)
    }
    periods = periods._replace(end=np.minimum(periods.end, cut[type(periods)]))
    episodes = episodes._replace(end=np.where(episodes.end <= cut[type(episodes)], episodes.end, np.inf))
    times = periods.start, episodes.onset, shard.contacts.age + 1, shard.visits.age
    for ragged, time in zip((periods, episodes, shard.contacts, shard.visits), times, strict=True):
        shard = shard.replace(entries(ragged, time < cut[type(ragged)]))
    death = np.where(shard.death <= age, shard.death, np.inf)
    shard = shard.with_columns(death=death, died=np.isfinite(death))
    return shard.filter(np.diff(shard.periods.offsets) + np.diff(shard.visits.offsets) > 0)


def _after(shard: Shard, year: float) -> Shard:
    """Those who are still observed then, with their whole history, and with no earlier time to be judged."""
    age, periods = _age_in(shard, year), shard.periods
    person = owners(periods.offsets)
    is_observed = np.bincount(person, periods.end > age[person], len(shard)) > 0
    return shard.with_columns(entry=np.fmax(shard.entry, age)).filter(is_observed)
