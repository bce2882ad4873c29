"""95% intervals: closed forms of counts, and the jackknife over random blocks of people."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from multimorbid.cohort import Shard
from multimorbid.confidence import Z_95, t_95

BLOCKS = 100
"""With 99 degrees of freedom, the jackknife's interval is only 1% wider than one with a known variance."""
JACKKNIFE_95 = float(t_95(BLOCKS - 1))

Formulas = dict[str, Callable[[pd.DataFrame], Any]]
"""Columns as functions of the others, in order, so that they can be worked out again once counts are rounded."""


def poisson_limit(count: Any, upper: bool) -> np.ndarray:
    """Garwood's exact limit for the mean of a count, which need not be whole."""
    count = np.asarray(count, float)
    return gammaincinv(count + 1, 0.975) if upper else np.where(count == 0, 0, gammaincinv(count, 0.025))


def wilson_limit(share: Any, people: Any, upper: bool) -> np.ndarray:
    shrinkage = Z_95**2 / people
    half_width = np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4)
    return np.clip((share + shrinkage / 2 + (half_width if upper else -half_width)) / (1 + shrinkage), 0, 1)


def poisson_ratio(name: str, count: str, per: str, prefix: str = "", times: float = 1) -> Formulas:
    """A count over a fixed amount, such as person-years or an expected count, with its interval."""

    def over(values: Any, table: pd.DataFrame) -> Any:
        return times * values / table[per].where(table[per] > 0)

    return {
        name: lambda table: over(table[count], table),
        f"{prefix}low": lambda table: over(poisson_limit(table[count], upper=False), table),
        f"{prefix}high": lambda table: over(poisson_limit(table[count], upper=True), table),
    }


def blocks_of(shard: Shard, seed: int, blocks: int = BLOCKS) -> np.ndarray:
    return (shard.uniform(seed, "jackknife") * blocks).astype(np.int64)


def leaving_each_out(by_block: np.ndarray) -> np.ndarray:
    """Sums for everyone, followed by the sums without each block in turn."""
    total = by_block.sum(axis=0, keepdims=True)
    return np.concatenate([total, total - by_block])


def jackknife(estimates: np.ndarray) -> np.ndarray:
    """The estimate, lower limit and upper limit, from estimates made of `leaving_each_out`."""
    with np.errstate(invalid="ignore"):
        half_width = JACKKNIFE_95 * np.sqrt(jackknife_variance(estimates))
        return np.stack([estimates[0], estimates[0] - half_width, estimates[0] + half_width])


def jackknife_variance(estimates: np.ndarray) -> np.ndarray:
    return (len(estimates) - 2) * estimates[1:].var(axis=0)


def with_limits(name: str, estimates: np.ndarray, prefix: str | None = None) -> dict[str, np.ndarray]:
    """Three columns, from an estimate and its limits."""
    prefix = f"{name}_" if prefix is None else prefix
    return dict(zip((name, f"{prefix}low", f"{prefix}high"), (each.ravel() for each in estimates), strict=True))


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's false discovery rate at which each test would pass. A missing one is no test."""
    from scipy.stats import false_discovery_control  # It loads slowly, and the report needs none of it.

    q, known = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    q[known] = false_discovery_control(p_values[known].clip(0, 1))
    return q
