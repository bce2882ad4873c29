"""Life expectancy from an abridged life table, divided by Sullivan's method among numbers of conditions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import exprel

from multimorbid.description.ages import BAND
from multimorbid.description.cells import grid
from multimorbid.description.groups import Grouping
from multimorbid.description.intervals import jackknife, leaving_each_out, with_limits
from multimorbid.description.prevalence import STATES, StateSums

KINDS = ("none", "one", "several")
_IS_KIND = np.minimum(np.arange(STATES), len(KINDS) - 1)[:, None] == np.arange(len(KINDS))
_LEAST_YEARS = 25
"""In each band. With fewer, one death would take a fifth of the life table's survivors."""
_LEAST_OLDEST_DEATHS = 10
"""Life left at the start of the open band is one over its death rate, which fewer deaths make wild."""
_MAIN_SHARE = 0.05
"""Of person-time. A smaller group goes without a row, and does not cut every other group's table short."""


def life_table(sums: StateSums, grouping: Grouping, from_ages: Sequence[int]) -> pd.DataFrame:
    """Years to be lived from each age until death, or until the age past which too few are followed."""
    bands = _bands_followed(sums)
    is_open = bands == sums.deaths.shape[-1]
    years, deaths = leaving_each_out(sums.years[:, :, :bands]), leaving_each_out(sums.deaths[:, :, :bands])
    is_later = BAND * np.arange(bands) >= np.reshape(from_ages, (-1, 1, 1))  # Ages × levels × bands, once broadcast.
    whole = years.sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        rate = np.where(is_later, (deaths / whole)[:, None], 0)
        within = BAND * exprel(-BAND * rate)
        if is_open:
            within[..., -1] = 1 / rate[..., -1]
        lived = np.exp(-BAND * (rate.cumsum(axis=-1) - rate)) * within * is_later
        by_kind = np.einsum("ralb,rlbk->kral", lived, np.nan_to_num(years @ _IS_KIND / whole[..., None]))
    is_estimable = (_filled(sums)[:, :bands] | ~is_later).all(axis=-1) & is_later.any(axis=-1)
    expectancy = np.where(is_estimable, lived.sum(axis=-1), np.nan)
    reference = grouping.reference_among(sums.years.sum(axis=(0, 2, 3)))
    against = np.where(np.arange(len(grouping.levels)) == reference, np.nan, expectancy[..., [reference]])
    people = (sums.ever_in(_IS_KIND)[:, :bands] * is_later[..., None]).max(axis=2, initial=0)
    columns = with_limits("life_expectancy", jackknife(expectancy), prefix="")
    for kind, estimates in zip(KINDS, by_kind, strict=True):
        columns |= with_limits(f"years_{kind}", jackknife(estimates).clip(0), prefix=f"{kind}_")
    rest = {
        "age_to": np.nan if is_open else float(bands * BAND),
        **columns,
        "reference": grouping.levels[reference],
        **with_limits("difference", jackknife(expectancy - against)),
        "deaths": (deaths[0] * is_later).sum(axis=-1).astype(int).ravel(),
        "fewest_people": np.where(people > 0, people, people.max(axis=-1, keepdims=True)).min(axis=-1).ravel(),
    }
    rows = grid(by=[grouping.name], age_from=list(from_ages), level=grouping.levels)[["by", "level", "age_from"]]
    return rows.join(pd.DataFrame(rest))[is_estimable.ravel()]


def _bands_followed(sums: StateSums) -> int:
    """Up to the last that every sizeable group fills, so that they can be compared. None without ages or deaths."""
    years = sums.years.sum(axis=(0, 3))
    filled = _filled(sums)[years.sum(axis=1) >= _MAIN_SHARE * years.sum()].all(axis=0)
    return int(np.flatnonzero(filled).max(initial=-1)) + 1 if len(filled) > 1 and sums.deaths.any() else 0


def _filled(sums: StateSums) -> np.ndarray:
    filled = sums.years.sum(axis=(0, 3)) >= _LEAST_YEARS
    filled[:, -1] &= sums.deaths[:, :, -1].sum(axis=0) >= _LEAST_OLDEST_DEATHS
    return filled
