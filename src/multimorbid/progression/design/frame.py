"""The design as the kernels read it: each column is a number for the person times a function of age and year."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort, Shard
from multimorbid.cohort.sex import sex_codes
from multimorbid.network import Design, Levels, Number, Transitions, profiles_of
from multimorbid.network.design import CLOCKS, Column, multiply
from multimorbid.progression.design.changing import changing_in, columns_at

_AGE_STEPS = (2.5, 2.0, 1.0, 0.5, 0.25)
_FEWEST_AGE_CELLS = 35  # The widest step that gives this many is taken: several cells to each piece of the spline.
_ENDLESS = 1e9


class Grid(NamedTuple):
    """Cells of age and calendar year, within each of which the covariates are held at their middle."""

    age_start: float
    age_step: float
    ages: int
    year_start: float
    years: int

    @classmethod
    def covering(cls, design: Design) -> Self:
        year_start, year_end = design.ranges.get("year", (0.0, 0.0))
        years = max(int(np.ceil(year_end) - np.floor(year_start)), 1)
        if "age" not in design.ranges:
            return cls(0.0, _ENDLESS, 1, float(np.floor(year_start)), years)
        low, high = design.ranges["age"]
        curves = [factor for factor in design.inputs if isinstance(factor, Number) and factor.variable == "age"]
        cuts = np.array([cut for factor in curves for cut in factor.cuts])
        fitting = (step for step in _AGE_STEPS if not (cuts % step).any())
        step = next((step for step in fitting if (high - low) / step >= _FEWEST_AGE_CELLS), _AGE_STEPS[-1])
        start = float(np.floor(low / step) * step)
        return cls(start, step, int(np.ceil((high - start) / step)), float(np.floor(year_start)), years)

    def middles(self) -> pd.DataFrame:
        age, year = np.divmod(np.arange(self.ages * self.years), self.years)
        return pd.DataFrame({"age": self.age_start + (age + 0.5) * self.age_step, "year": self.year_start + year + 0.5})

    def cells(self, age: np.ndarray, birth: np.ndarray) -> np.ndarray:
        row = np.clip((age - self.age_start) // self.age_step, 0, self.ages - 1)
        column = np.clip(np.nan_to_num(birth + age - self.year_start) // 1, 0, self.years - 1)
        return (row * self.years + column).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Frame:
    """The nodes of the network, and the design split into fixed and moving parts."""

    design: Design
    grid: Grid
    node_of: np.ndarray
    """For each of the cohort's conditions, its node, or -1 if it is left out."""
    limited_to: np.ndarray
    """For each node, the code of the sex that can have it."""
    fixed_columns: list[Column]
    moving: np.ndarray
    """Cells × functions of time. The first is 1."""
    baseline: np.ndarray
    """2 × baseline columns: the fixed and the moving part of each."""
    modifiers: np.ndarray

    @classmethod
    def build(cls, cohort: Cohort, kept: np.ndarray, design: Design) -> Self:
        grid = Grid.covering(design)
        limits.refuse_above(2**16, grid.ages * grid.years, "cells of age and year", "Leave year out of --covariates.")
        middles = grid.middles()
        in_time = {
            index: factor.columns(middles)
            for index, factor in enumerate(design.factors)
            if isinstance(factor, Number) and factor.variable in CLOCKS
        }
        modifiers = design.expand(design.modifier_terms)
        columns = modifiers + design.expand(design.baseline_terms)
        fixed = [tuple(part for part in column if part[0] not in in_time) for column in columns]
        moving = multiply(
            [tuple(part for part in each if part[0] in in_time) for each in columns], in_time, len(middles)
        )
        fixed_columns = list(dict.fromkeys(fixed))
        moving_part, _ = pd.factorize(np.array([values.round(9).tobytes() for values in moving.T], object))
        parts = np.array([[fixed_columns.index(column) for column in fixed], moving_part])
        return cls(
            design,
            grid,
            np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int16),
            sex_codes(cohort.conditions["sex"][kept]),
            fixed_columns,
            np.ascontiguousarray(moving[:, np.unique(moving_part, return_index=True)[1]]),
            parts[:, len(modifiers) :],
            parts[:, : len(modifiers)],
        )

    @property
    def nodes(self) -> int:
        return len(self.limited_to)

    @property
    def transitions(self) -> Transitions:
        return Transitions(self.nodes)

    @property
    def level_contrasts(self) -> np.ndarray:
        """For each baseline column that marks a level or a band, how far apart its two values lie. Otherwise 0."""
        factors = self.design.factors
        marks = [isinstance(factor, Levels) or bool(getattr(factor, "cuts", ())) for factor in factors]
        columns = self.design.expand(self.design.baseline_terms)
        steps = ([factors[index].rotation[at][at] if marks[index] else 0 for index, at in each] for each in columns[1:])
        return np.array([0.0, *map(np.prod, steps)])

    @property
    def is_changing(self) -> np.ndarray:
        """For each fixed part, whether a measurement changes it during follow-up."""
        return np.array([bool(changing_in(self.design, column)) for column in self.fixed_columns])

    def fixed_from(self, shard: Shard, rows: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """The fixed parts of the people in `rows`, from just after those `ages`."""
        if not self.design.changing:
            return self.fixed(shard)[rows]
        return columns_at(shard, self.design, self.fixed_columns, rows, ages)

    def fixed(self, shard: Shard) -> np.ndarray:
        """People × the fixed parts of the columns, as follow-up starts. The first is 1."""
        used = {index for column in self.fixed_columns for index, _ in column}
        profiles = profiles_of(shard) if used else pd.DataFrame()
        values = {index: self.design.factors[index].columns(profiles) for index in used}
        return multiply(self.fixed_columns, values, len(shard))

    def sexes(self, shard: Shard) -> np.ndarray:
        """Each person's code, where a condition depends on it."""
        return (shard.sex * self.limited_to.any()).astype(np.int8)

    def columns(self, fixed: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The baseline and modifier columns, written out, for rows of fixed parts and their cells."""
        moving = self.moving[cells]
        baseline, modifiers = (fixed[:, parts[0]] * moving[:, parts[1]] for parts in (self.baseline, self.modifiers))
        return baseline, modifiers
