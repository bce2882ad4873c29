"""The whole cohort's events and person-years, by time since the diagnosis, sex and year of age."""

from typing import NamedTuple

import numpy as np

from multimorbid.cohort import Shard, owners
from multimorbid.cohort.sex import SEXES
from multimorbid.description.cells import crossed
from multimorbid.description.person_time import SINGLE_YEARS, at_risk, deaths_and_years, onsets_and_years
from multimorbid.prognosis.exits import SLACK
from multimorbid.prognosis.matching import Matched, first_record

_AGES = len(SINGLE_YEARS) + 1
_STRATA = len(SEXES) * _AGES


class Exposure(NamedTuple):
    """Events and years are (before or without the diagnosis, then each window) × strata × outcomes, death last."""

    events: np.ndarray
    years: np.ndarray
    same_day: np.ndarray
    """Strata × outcomes: of the events counted before, those that can be put after. Death can never come first."""


def exposure_sums(shard: Shard, rows: Matched, condition: int, windows: np.ndarray, limited_to: np.ndarray) -> Exposure:
    (onset, is_prevalent), sexes = first_record(shard, condition), shard.sex
    spans, window = at_risk(shard).cut(SINGLE_YEARS)[0].cut(np.append(0, windows + SLACK), onset)
    stages = len(windows) + 2
    window[(window > 0) & is_prevalent[spans.who]] = stages - 1
    cell = window * _STRATA + sexes[spans.who] * _AGES + spans.band(SINGLE_YEARS)
    of_conditions = onsets_and_years(shard, spans, cell, stages * _STRATA, sexes, limited_to)
    of_death = deaths_and_years(shard, spans, cell, stages * _STRATA)[..., None]
    events, years = np.concatenate([of_conditions, of_death], axis=-1).reshape(2, stages, _STRATA, -1)

    episodes, cases, diagnosed_at = shard.episodes, rows.who[rows.is_diagnosed], np.full(len(shard), np.nan)
    diagnosed_at[cases] = onset[cases]
    owner, stratum = owners(episodes.offsets), sexes * _AGES + np.searchsorted(SINGLE_YEARS, onset)
    tied = (episodes.onset == diagnosed_at[owner]) & (episodes.first > episodes.prevalent)
    same_day = crossed(stratum[owner[tied]], _STRATA, episodes.condition[tied], len(limited_to) + 1) / 2
    same_day[:, -1] = np.bincount(stratum[shard.death == diagnosed_at], minlength=_STRATA)
    return Exposure(events, years, same_day)
