"""The share of person-time that is lived with several conditions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from multimorbid.cohort import Episodes, Shard, offsets_of
from multimorbid.compute import kernel
from multimorbid.description.ages import AgeBands, covers, weights_per_year
from multimorbid.description.cells import grid
from multimorbid.description.groups import YEAR, Grouping
from multimorbid.description.intervals import (
    BLOCKS,
    Formulas,
    jackknife,
    jackknife_variance,
    leaving_each_out,
    wilson_limit,
    with_limits,
)
from multimorbid.description.person_time import Spans

THRESHOLDS = (2, 3, 4)  # Two is the usual definition of multimorbidity, and three and four the stricter ones.
STATES = max(THRESHOLDS) + 1
"""A person's state is their number of conditions, up to the highest threshold."""
_NAMES = [f"{least}+" for least in THRESHOLDS]
_HAS_AT_LEAST = np.arange(STATES)[:, None] >= THRESHOLDS


def _limit(table: pd.DataFrame, upper: bool) -> Any:
    return wilson_limit(table["prevalence"], table["people"] / table["design_effect"], upper)


PREVALENCE: Formulas = {
    "prevalence": lambda table: table["case_years"] / table["person_years"],
    "low": lambda table: _limit(table, upper=False),
    "high": lambda table: _limit(table, upper=True),
}


class StateSums(NamedTuple):
    years: np.ndarray
    """Blocks × levels × bands × states."""
    deaths: np.ndarray
    """Blocks × levels × bands."""
    people: np.ndarray
    """Levels × (each band, then all ages) × the sets of states that a person may pass through there, as bits."""

    def ever_in(self, states: np.ndarray) -> np.ndarray:
        """The people who spend any time in each of several sets of states, which are given as states × sets."""
        has_state = np.arange(2**STATES)[:, None] >> np.arange(STATES) & 1
        return self.people @ (has_state @ states > 0)


def state_sums(
    shard: Shard,
    spans: Spans,
    level: np.ndarray,
    band: np.ndarray,
    shape: tuple[int, int],
    block: np.ndarray,
    counted: np.ndarray,
) -> StateSums:
    """`shape` is the numbers of levels and bands, and `counted` says which conditions count towards a state."""
    years, deaths = np.zeros((BLOCKS, *shape, STATES)), np.zeros((BLOCKS, *shape))
    people = np.zeros((shape[0], shape[1] + 1, 2**STATES), np.int64)
    offsets = offsets_of(spans.who, len(shard))
    _add_states(offsets, spans.start, spans.end, level, band, block, shard.episodes, counted, years, people)
    died = np.flatnonzero(spans.end_in_death(shard))
    np.add.at(deaths, (block[spans.who[died]], level[died], band[died]), 1)
    return StateSums(years, deaths, people)


def prevalence_table(sums: StateSums, grouping: Grouping, bands: AgeBands) -> pd.DataFrame:
    years = leaving_each_out(np.concatenate([sums.years, sums.years.sum(axis=2, keepdims=True)], axis=2))
    case_years, whole, people = (
        years @ _HAS_AT_LEAST,
        years.sum(axis=-1, keepdims=True),
        sums.people.sum(axis=-1)[..., None],
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = case_years / whole
        # People differ in how long they are seen, so the share varies more than a binomial one would.
        design_effect = jackknife_variance(shares) * people / (shares[0] * (1 - shares[0]))
    cells = shares.shape[1:]
    rows = grid(by=[grouping.name], level=grouping.levels, band=range(bands.size + 1), conditions=_NAMES)
    band = rows.pop("band")
    rows.insert(2, "age_from", np.append(bands.starts, np.nan)[band])
    rows.insert(3, "age_to", np.append(bands.ends, np.nan)[band])
    rows = rows.assign(
        people=np.broadcast_to(people, cells).ravel(),
        cases=sums.ever_in(_HAS_AT_LEAST).ravel(),
        non_cases=sums.ever_in(~_HAS_AT_LEAST).ravel(),
        person_years=np.broadcast_to(whole[0], cells).ravel(),
        case_years=case_years[0].ravel(),
        design_effect=np.where((design_effect > 1e-9) & np.isfinite(design_effect), design_effect, 1).ravel(),
    )
    by_age = grouping.name != YEAR and bands.size > 1
    return rows[(rows["people"] > 0) & (by_age | (band == bands.size))].assign(**PREVALENCE)


def gap_table(sums: StateSums, grouping: Grouping, weights: np.ndarray) -> pd.DataFrame:
    """Each level's prevalence, standardised by age, and how far it lies from that of the reference level."""
    years = leaving_each_out(sums.years)
    whole = years.sum(axis=-1)
    shares = np.einsum("rlb,rlbt->rlt", weights_per_year(weights, whole), years @ _HAS_AT_LEAST).clip(0, 1)
    shares[:, ~covers(weights, whole[0])] = np.nan
    reference = grouping.reference_among(whole[0].sum(axis=-1))
    against = np.where(np.arange(len(grouping.levels))[:, None] == reference, np.nan, shares[:, [reference]])
    cases, non_cases = (sums.ever_in(states)[:, -1] for states in (_HAS_AT_LEAST, ~_HAS_AT_LEAST))
    rows = grid(by=[grouping.name], level=grouping.levels, reference=[grouping.levels[reference]], conditions=_NAMES)
    with np.errstate(invalid="ignore", divide="ignore"):
        rows = rows.assign(
            people=np.repeat(sums.people[:, -1].sum(axis=-1), len(THRESHOLDS)),
            cases=cases.ravel(),
            non_cases=non_cases.ravel(),
            **with_limits("standardised", expit(jackknife(logit(shares))), prefix=""),
            **with_limits("difference", jackknife(shares - against)),
            **with_limits("ratio", np.exp(jackknife(np.log(shares / against)))),
        )
    return rows[rows["people"] > 0].replace(np.inf, np.nan)


@kernel()
def _add_states(
    offsets: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    level: np.ndarray,
    band: np.ndarray,
    block: np.ndarray,
    episodes: Episodes,
    counted: np.ndarray,
    years: np.ndarray,
    people: np.ndarray,
) -> None:
    resolutions = np.empty(len(episodes.onset) + 1)
    for person in range(len(offsets) - 1):
        upcoming, last = episodes.offsets[person], episodes.offsets[person + 1]
        resolved = waiting = has = in_band = in_level = 0
        for span in range(offsets[person], offsets[person + 1]):
            now = start[span]
            while now < end[span]:
                while upcoming < last and episodes.onset[upcoming] <= now:
                    has += counted[episodes.condition[upcoming]]
                    if counted[episodes.condition[upcoming]] and episodes.end[upcoming] < np.inf:
                        place = waiting  # Those still to come are kept in order.
                        while place > resolved and resolutions[place - 1] > episodes.end[upcoming]:
                            resolutions[place] = resolutions[place - 1]
                            place -= 1
                        resolutions[place] = episodes.end[upcoming]
                        waiting += 1
                    upcoming += 1
                while resolved < waiting and resolutions[resolved] <= now:
                    has -= 1
                    resolved += 1
                until = min(end[span], episodes.onset[upcoming]) if upcoming < last else end[span]
                until = min(until, resolutions[resolved]) if resolved < waiting else until
                state = min(has, STATES - 1)
                years[block[person], level[span], band[span], state] += until - now
                in_band |= 1 << state
                now = until
            in_level |= in_band
            leaves_level = span + 1 == offsets[person + 1] or level[span + 1] != level[span]
            if in_band and (leaves_level or band[span + 1] != band[span]):
                people[level[span], band[span], in_band] += 1
                in_band = 0
            if in_level and leaves_level:
                people[level[span], -1, in_level] += 1
                in_level = 0
