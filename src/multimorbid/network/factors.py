"""The pieces of a formula. Each turns a frame of people into a few centred and scaled columns."""

import re
from typing import TypeAlias

import numpy as np
import pandas as pd
from msgspec import Struct

from multimorbid.errors import InputError
from multimorbid.network.expressions import evaluate

People: TypeAlias = pd.DataFrame | dict[str, np.ndarray]
"""A column for each variable. Plain arrays spare a single query the cost of a frame."""


class _Standardised(Struct, kw_only=True, tag_field="kind", omit_defaults=True):
    name: str
    centre: tuple[float, ...] = ()
    rotation: tuple[tuple[float, ...], ...] = ()
    """The columns are (basis - centre) @ rotation."""

    def basis(self, people: People) -> np.ndarray:
        """The columns before scaling. NaN stands for the average."""
        raise NotImplementedError

    def columns(self, people: People) -> np.ndarray:
        centred = self.basis(people) - self.centre
        centred[np.isnan(centred)] = 0.0
        return centred @ np.array(self.rotation)

    @property
    def width(self) -> int:
        return len(self.rotation[0])

    @property
    def names(self) -> list[str]:
        return [self.name] if self.width == 1 else [f"{self.name}[{place + 1}]" for place in range(self.width)]


class Number(_Standardised, kw_only=True, tag="number"):
    """A function of one numeric variable: a line, a polynomial, a natural cubic spline or bands."""

    variable: str
    expression: str = "x"
    degree: int = 1
    knots: tuple[float, ...] = ()
    cuts: tuple[float, ...] = ()
    bounds: tuple[float, float] | None = None
    """The expression is held within these, so that a wild value or a thin tail cannot run away."""
    flags_missing: bool = False
    """Whether a last column marks the people whose value is missing."""

    def basis(self, people: People) -> np.ndarray:
        values = evaluate(self.expression, numbers(people, self.variable))
        missing = np.isnan(values)
        if self.bounds:
            values = values.clip(*self.bounds)
        if self.cuts:
            basis = np.greater_equal.outer(values, self.cuts).astype(float)
        elif self.knots:
            basis = _natural_spline(values, np.array(self.knots))
        else:
            origin = np.mean(self.bounds) if self.bounds and self.degree > 1 else 0.0
            basis = np.power.outer(values - origin, np.arange(1, self.degree + 1))
        basis[missing] = np.nan
        return np.column_stack([basis, missing]) if self.flags_missing else basis

    @property
    def written(self) -> str:
        """The expression, with the variable's own name."""
        return re.sub(r"\bx\b", lambda _: self.variable, self.expression)

    @property
    def names(self) -> list[str]:
        count = self.width - self.flags_missing
        if self.cuts:
            names = [f"{self.variable}>={cut:g}" for cut in self.cuts]
        else:
            names = [self.name] + [f"{self.name}[curve {place}]" for place in range(1, count)]
        return names + [f"{self.variable}[missing]"] * self.flags_missing


class Levels(_Standardised, kw_only=True, tag="levels"):
    """A column for each level but the first. A level too rare to be listed counts as the average."""

    variable: str
    levels: tuple[str, ...]
    flags_missing: bool = False

    def basis(self, people: People) -> np.ndarray:
        codes, seen = pd.factorize(people[self.variable])
        indices = {level: place for place, level in enumerate(self.levels)}
        missing = len(self.levels) if self.flags_missing else -1
        place = np.array([*(indices.get(as_level(value), -1) for value in seen), missing])[codes]
        basis = np.equal.outer(place, np.arange(1, len(self.levels) + self.flags_missing)).astype(float)
        basis[place < 0] = np.nan
        return basis

    @property
    def names(self) -> list[str]:
        return [f"{self.variable}[{level}]" for level in (*self.levels[1:], *["missing"] * self.flags_missing)]


class Components(_Standardised, kw_only=True, tag="components"):
    """Principal components of other factors, or of their random Fourier features for kernel PCA."""

    factors: tuple[Number | Levels, ...]
    frequencies: tuple[tuple[float, ...], ...] = ()
    phases: tuple[float, ...] = ()

    def basis(self, people: People) -> np.ndarray:
        columns = np.hstack([factor.columns(people) for factor in self.factors])
        return np.cos(columns @ np.array(self.frequencies) + self.phases) if self.phases else columns


Factor = Number | Levels | Components


def as_level(value: object) -> str:
    """A level's name, the same for 1, 1.0 and "1"."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def numbers(people: People, variable: str) -> np.ndarray:
    values = people[variable]
    if values.dtype == float:
        return np.asarray(values)
    try:
        return pd.to_numeric(pd.Series(values)).to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise InputError(f"{variable} must be a number. {error}.") from None


def _natural_spline(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The line, then cubic pieces that are straight beyond the outer knots."""
    span = knots[-1] - knots[0]
    beyond = np.maximum(np.subtract.outer(values, knots) / span, 0.0)
    cubes = beyond * beyond * beyond
    pieces = (cubes[:, :-1] - cubes[:, -1:]) * span / (knots[-1] - knots[:-1])
    return np.column_stack([values, pieces[:, :-1] - pieces[:, -1:]])
