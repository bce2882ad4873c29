"""From people at given ages to the columns that the coefficients multiply."""

from itertools import product

import numpy as np
import pandas as pd
from msgspec import Struct

from multimorbid.cohort import Shard
from multimorbid.errors import InputError
from multimorbid.network.factors import Components, Factor, Levels, Number, People

CLOCKS = ("age", "year")
Term = tuple[int, ...]
Column = tuple[tuple[int, int], ...]
"""A product of factors' columns, as pairs of factor and column. The empty product is the intercept."""


class Design(Struct, kw_only=True):
    """Two formulas, fitted. A term is a product of factors; both sets of columns start with an intercept."""

    factors: tuple[Factor, ...] = ()
    baseline_terms: tuple[Term, ...] = ()
    modifier_terms: tuple[Term, ...] = ()
    ranges: dict[str, tuple[float, float]] = {}
    """For each numeric variable, the rounded range that the data support."""
    typical: dict[str, float | str] = {}
    """For each variable, its rounded mean or commonest level."""
    round_values: dict[str, tuple[float, ...]] = {}
    """For each numeric variable, a few values that many people have or are near. Ratios are given at these."""
    changing: tuple[str, ...] = ()
    """The variables that changed during follow-up. A prediction holds each at the value that it starts from."""

    @property
    def inputs(self) -> list[Number | Levels]:
        nested = (factor.factors if isinstance(factor, Components) else (factor,) for factor in self.factors)
        return [factor for factors in nested for factor in factors]

    @property
    def variables(self) -> dict[str, tuple[str, ...] | None]:
        """What a profile needs: each variable's levels, or `None` for a number."""
        return {factor.variable: factor.levels if isinstance(factor, Levels) else None for factor in self.inputs}

    @property
    def varies_in_time(self) -> bool:
        return any(clock in self.variables for clock in CLOCKS)

    @property
    def baseline_names(self) -> list[str]:
        return self._names(self.baseline_terms)

    @property
    def modifier_names(self) -> list[str]:
        return self._names(self.modifier_terms)

    def columns(self, profiles: People, years_on: float | np.ndarray = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The baseline and modifier columns of each profile, once `age` and `year` have moved on by `years_on`."""
        if "entry_age" not in profiles and "age" in profiles:
            profiles = pd.DataFrame(profiles).assign(entry_age=profiles["age"])
        rows = len(profiles) if isinstance(profiles, pd.DataFrame) else len(next(iter(profiles.values())))
        if absent := [variable for variable in self.variables if variable not in profiles]:
            raise InputError(f"The model needs a value for: {', '.join(absent)}.")
        if np.any(years_on):
            clocks = [clock for clock in CLOCKS if clock in self.variables]
            profiles = {**profiles, **{clock: profiles[clock].astype(float) + years_on for clock in clocks}}
        values = {place: factor.columns(profiles) for place, factor in enumerate(self.factors)}
        baseline, modifiers = self.expand(self.baseline_terms), self.expand(self.modifier_terms)
        return multiply(baseline, values, rows), multiply(modifiers, values, rows)

    def expand(self, terms: tuple[Term, ...]) -> list[Column]:
        choices = [[[(place, at) for at in range(self.factors[place].width)] for place in term] for term in terms]
        return [(), *(column for term in choices for column in product(*term))]

    def _names(self, terms: tuple[Term, ...]) -> list[str]:
        names = [factor.names for factor in self.factors]
        return [":".join(names[place][at] for place, at in column) or "intercept" for column in self.expand(terms)]


def multiply(columns: list[Column], values: dict[int, np.ndarray], rows: int) -> np.ndarray:
    """The products that `columns` describe, given each factor's `values`."""
    matrix = np.ones((rows, len(columns)))
    for target, column in enumerate(columns):
        for place, at in column:
            matrix[:, target] *= values[place][:, at]
    return matrix


def profiles_of(shard: Shard) -> pd.DataFrame:
    """Each person's covariates, measurements, `entry_age`, `age` and `year`, at the start of their observed time."""
    periods = shard.periods
    first = np.append(periods.start, np.nan)[periods.offsets[:-1]]
    age = np.where(np.diff(periods.offsets) > 0, first, np.nan)
    known = shard.values_at(np.arange(len(shard)), age) if shard.readings else shard.covariates
    return known.assign(entry_age=age, age=age, year=shard.birth + age)
