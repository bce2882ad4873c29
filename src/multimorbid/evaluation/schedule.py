"""Which landmarks and horizons suit the settings and the length of follow-up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort, Shard
from multimorbid.errors import InputError
from multimorbid.evaluation.censoring import LEAST_FOLLOWED
from multimorbid.evaluation.moments import EVERY_FIFTH_YEAR, At, moments_of
from multimorbid.inference import horizons
from multimorbid.settings.evaluation import EvaluationSettings

_SHORTER_YEARS = np.array([0.1, 0.25, 0.5])
"""Where follow-up reaches none of the default horizons, the longest of these that it does reach is used."""
_LEAST_SHARE_AT_AGES = 0.25
"""Fixed ages give way to entry where they would leave out all but this share of those who can be judged."""
_PEOPLE_TO_CHOOSE_BY = 20_000
"""They give the share who are followed to within a percentage point."""


class Schedule(NamedTuple):
    at: At
    onsets_too: bool
    years: np.ndarray
    notes: list[str]


def parse_at(at: Sequence[float | str], cohort: Cohort) -> tuple[At | None, bool]:
    """The main landmarks, or `None` to choose them, and whether those at diagnosis are reported beside them."""
    items = {str(item).strip().lower() for item in at}
    if not items:
        return None, not cohort.is_panel
    if "onset" in items and cohort.is_panel:
        raise InputError("--at onset needs the days of diagnoses, and a panel has none. Give ages, or entry.")
    others = sorted(items - {"onset"})
    if not others:
        return "onset", False
    if others == ["entry"]:
        return "entry", "onset" in items
    ages = np.asarray(pd.to_numeric(others, errors="coerce"), float)
    if not np.all((ages >= 0) & (ages <= limits.AGE)):
        raise InputError(
            f"--at takes ages from 0 to {limits.AGE}, such as 50,60, or the word entry. The word onset goes with "
            "either, or alone."
        )
    if not cohort.has_ages:
        raise InputError("This panel has no ages to predict from. Leave out --at, or give --at entry.")
    return tuple(np.unique(ages).tolist()), "onset" in items


def schedule_for(cohort: Cohort, settings: EvaluationSettings) -> Schedule:
    """`cohort` holds the people and the time that will be judged."""
    (at, onsets_too), asked, notes = parse_at(settings.at, cohort), horizons(settings.years), []
    shards = _first_shards(cohort)

    def reached(at: At, years: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each horizon, the landmarks that are followed so far, and whether they are enough."""
        followed, living = np.sum([_followed(shard, at, cohort.is_panel, years) for shard in shards], axis=0)
        return followed, (followed >= LEAST_FOLLOWED * living) & (followed > 0)

    if settings.years == EvaluationSettings.years and not reached(at or "entry", asked)[1].any():
        shorter = _SHORTER_YEARS[reached(at or "entry", _SHORTER_YEARS)[1]][-1:]
        asked = np.append(shorter, asked)
    if at is None:
        at = "entry"
        if not cohort.is_panel and cohort.has_ages:
            from_entry, enough = reached(at, asked)
            if np.all((reached(EVERY_FIFTH_YEAR, asked)[0] >= _LEAST_SHARE_AT_AGES * from_entry)[enough]):
                at = EVERY_FIFTH_YEAR
            else:
                notes.append("Follow-up is too short for landmarks at fixed ages, so predictions start at entry.")
    enough = reached(at, asked)[1]
    if not enough.all():
        lost = ", ".join(f"{years:g}" for years in asked[~enough])
        notes.append(f"Too few people are followed far enough to judge these --years by: {lost}.")
    return Schedule(at, onsets_too, asked[enough], notes)


def _first_shards(cohort: Cohort) -> list[Shard]:
    shards: list[Shard] = []
    for part in cohort.shards:
        shards.append(part.load())
        if sum(map(len, shards)) >= _PEOPLE_TO_CHOOSE_BY:
            break
    return shards


def _followed(shard: Shard, at: At, is_panel: bool, years: np.ndarray) -> np.ndarray:
    """For each horizon: the landmarks followed so far, and those with no death seen before it."""
    moments = moments_of(shard, at, is_panel)
    return (np.array([moments.years_followed, moments.years_to_death(shard)])[..., None] >= years).sum(axis=1)
