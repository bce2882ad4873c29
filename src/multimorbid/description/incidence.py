"""Rates of first onset, crude and standardised by age."""

from typing import Any

import numpy as np
import pandas as pd

from multimorbid.description.ages import AgeBands, covers, weights_per_year
from multimorbid.description.cells import grid
from multimorbid.description.groups import Grouping
from multimorbid.description.intervals import Formulas, poisson_limit, poisson_ratio

PER = 1_000
RATE = poisson_ratio("rate", "onsets", "person_years", times=PER)


def _standardised_limit(table: pd.DataFrame, upper: bool) -> Any:
    """Anderson and Rosenberg's: that of the Poisson count that has the same relative error."""
    effective = table["onsets"] / table["design_effect"]
    return table["standardised"] * poisson_limit(effective, upper) / effective


STANDARDISED: Formulas = RATE | {
    "standardised": lambda table: table["rate"] * table["age_factor"],
    "standardised_low": lambda table: _standardised_limit(table, upper=False),
    "standardised_high": lambda table: _standardised_limit(table, upper=True),
}


def incidence_by_age(sums: np.ndarray, sexes: Grouping, bands: AgeBands, conditions: list[str]) -> pd.DataFrame:
    """`sums` is onsets and person-years, by level, band and condition."""
    onsets, years = sums.transpose(0, 3, 1, 2).reshape(2, -1)
    rows = grid(condition=conditions, sex=sexes.levels, age_from=bands.starts)
    rows = rows.assign(age_to=np.resize(bands.ends, len(rows)), onsets=onsets.astype(int), person_years=years)
    return rows[years > 0].reset_index(drop=True).assign(**RATE)


def incidence_by_group(
    sums: np.ndarray, grouping: Grouping, weights: np.ndarray, conditions: list[str]
) -> pd.DataFrame:
    onsets, years = sums.transpose(0, 3, 1, 2)
    each = weights_per_year(weights, years)
    rate, variance, total = (onsets * each).sum(axis=-1), (onsets * each**2).sum(axis=-1), onsets.sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        factor = np.where(total > 0, rate * years.sum(axis=-1) / total, 1)
        design_effect = variance * total / rate**2
    rows = grid(condition=conditions, by=[grouping.name], level=grouping.levels).assign(
        onsets=total.ravel().astype(int),
        person_years=years.sum(axis=-1).ravel(),
        age_factor=np.where(covers(weights, years), factor, np.nan).ravel(),
        design_effect=design_effect.ravel(),
    )
    return rows[rows["person_years"] > 0].assign(**STANDARDISED)
