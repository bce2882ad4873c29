"""The design as the kernels read it: each column is a number for the person times a function of age and year."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard
from multimorbid.network import Design, Number, profiles_of
from multimorbid.network.design import CLOCKS, Column, multiply

SEXES = ("", "F", "M")
_AGE_STEPS = (2.5, 2.0, 1.0, 0.5, 0.25)
_FEWEST_AGE_CELLS = 35
_ENDLESS = 1e9


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells of age and calendar year, within each of which the covariates are held at their middle."""

    age_start: float
    age_step: float
    ages: int
    year_start: float
    years: int

    @classmethod
    def covering(cls, design: Design, widest: float) -> Self:
        year_start, year_end = design.ranges.get("year", (0.0, 0.0))
        years = max(int(np.ceil(year_end) - np.floor(year_start)), 1)
        if "age" not in design.ranges:
            return cls(0.0, _ENDLESS, 1, float(np.floor(year_start)), years)
        low, high = design.ranges["age"]
        curves = [factor for factor in design.inputs if isinstance(factor, Number) and factor.variable == "age"]
        cuts = np.array([cut for factor in curves for cut in factor.cuts])
        fitting = (step for step in _AGE_STEPS if step <= widest and not (cuts % step).any())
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
    only: np.ndarray
    """For each node, the place in `SEXES` of those who can have it."""
    fixed_columns: list[Column]
    moving: np.ndarray
    """Cells × functions of time. The first is 1."""
    baseline: np.ndarray
    """2 × baseline columns: the fixed and the moving part of each."""
    modifiers: np.ndarray

    @classmethod
    def build(cls, cohort: Cohort, kept: np.ndarray, design: Design, widest_cell: float = np.inf) -> Self:
        grid = Grid.covering(design, widest_cell)
        middles = grid.middles()
        in_time = {
            place: factor.columns(middles)
            for place, factor in enumerate(design.factors)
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
            np.array([SEXES.index(sex) for sex in cohort.conditions["sex"][kept]], np.int8),
            fixed_columns,
            np.ascontiguousarray(moving[:, np.unique(moving_part, return_index=True)[1]]),
            parts[:, len(modifiers) :],
            parts[:, : len(modifiers)],
        )

    @property
    def nodes(self) -> int:
        return len(self.only)

    def fixed(self, shard: Shard) -> np.ndarray:
        """People × the fixed parts of the columns. The first is 1."""
        used = {place for column in self.fixed_columns for place, _ in column}
        profiles = profiles_of(shard) if used else pd.DataFrame()
        values = {place: self.design.factors[place].columns(profiles) for place in used}
        return multiply(self.fixed_columns, values, len(shard))

    def sexes(self, shard: Shard) -> np.ndarray:
        """Each person's place in `SEXES`, where a condition depends on it."""
        if "sex" not in shard.covariates or not self.only.any():
            return np.zeros(len(shard), np.int8)
        sex = shard.covariates["sex"]
        return ((sex == "F").to_numpy() + 2 * (sex == "M").to_numpy()).astype(np.int8)

    def columns(self, fixed: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The baseline and modifier columns, written out, for rows of fixed parts and their cells."""
        moving = self.moving[cells]
        baseline, modifiers = (fixed[:, parts[0]] * moving[:, parts[1]] for parts in (self.baseline, self.modifiers))
        return baseline, modifiers
