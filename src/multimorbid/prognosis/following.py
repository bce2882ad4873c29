"""The call that follows people from a diagnosis."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort, Shard
from multimorbid.cohort.sex import sex_codes
from multimorbid.compute import one_blas_thread, sum_over_shards
from multimorbid.description.cells import grid
from multimorbid.description.entry import characteristic_named
from multimorbid.description.groups import SEX
from multimorbid.description.intervals import blocks_of, with_limits
from multimorbid.errors import InputError
from multimorbid.network import DEATH
from multimorbid.prognosis.balance import Propensity, fit_propensity
from multimorbid.prognosis.cumulative import cumulative_incidence, fine_edges
from multimorbid.prognosis.exits import Exits, exit_sums, exits_from
from multimorbid.prognosis.exposure import Exposure, exposure_sums
from multimorbid.prognosis.matching import matched
from multimorbid.prognosis.ratios import coarse_edges, cohort_ratios, matched_ratios
from multimorbid.settings.base import condition_named, split_names
from multimorbid.settings.prognosis import PrognosisSettings

_BLOCKS = 40
"""Of people, for the variance of matched ratios. Each holds sums for every outcome, so more would cost memory."""
_CURVE_POINTS = 20
_MOST_WINDOWS = 8
_MOST_YEARS = 100
_COMPARATORS, _DIAGNOSED = 0, 1
_MATCHED, _PLAIN, _ONCE_EACH = range(3)
"""Ways to weight rows: a set of comparators as one person, every row as one, and all of a person's rows as one."""


@dataclass(frozen=True, repr=False)
class Prognosis:
    """Exact tables. Nothing in them is hidden or rounded."""

    risks: pd.DataFrame
    """Cumulative incidence at each of the years that were asked for."""
    curves: pd.DataFrame
    """The same at more times, to draw."""
    all_ratios: pd.DataFrame
    """`ratios`, and those of every run of neighbouring windows."""
    windows: tuple[float, ...]
    notes: list[str] = field(default_factory=list)

    @property
    def ratios(self) -> pd.DataFrame:
        rows, edges = self.all_ratios, np.array(self.windows)
        is_split = (rows["since"].to_numpy()[:, None] < edges) & ~(rows["until"].to_numpy()[:, None] <= edges)
        return rows[~is_split.any(axis=1)].reset_index(drop=True)

    def __repr__(self) -> str:
        return f"<risks, curves and ratios after {', '.join(self.risks['after'].unique())}>"


def follow(cohort: Cohort, after: Any = (), **settings: Any) -> Prognosis:
    """The risk of every outcome after each diagnosis in `after`, and its hazard ratios."""
    chosen = PrognosisSettings.from_preset(None, after=after, **settings)
    conditions, covariates = names_in(cohort, chosen)
    windows = np.unique(np.array(() if chosen.windows == "none" else chosen.windows, float))
    limits.refuse_above(_MOST_WINDOWS, len(windows), "--windows", "Give fewer.")
    years = np.unique(chosen.years)
    with one_blas_thread():
        found = [_follow(cohort, each, covariates, years, windows, chosen.seed) for each in conditions]
    curves, ratios = (pd.concat(tables, ignore_index=True) for tables in zip(*found, strict=True))
    notes = ["In a panel, a condition is dated at the visit that first shows it."] * cohort.is_panel
    if not (curves["outcome"] == DEATH).any():
        notes.append("No deaths were recorded, so risks are those of people who stay alive.")
    risks = curves[curves["years"].isin(years)].reset_index(drop=True)
    return Prognosis(risks, curves, ratios, tuple(windows.tolist()), notes)


def names_in(cohort: Cohort, settings: PrognosisSettings) -> tuple[list[int], list[str]]:
    """The conditions to follow, by their places, and the columns to adjust for."""
    cohort.require_follow_up()
    if not settings.after or not settings.years:
        raise InputError(
            "Name a diagnosis to follow people from with --after, and years to give risks at with --years."
        )
    limits.refuse_above(_MOST_YEARS, len(settings.years), "--years", "Give fewer.")
    names = cohort.conditions["condition"].tolist()
    known = dict(zip(cohort.conditions["label"], names, strict=True)) | {name: name for name in names}
    indices = [names.index(condition_named(name, known, "after")) for name in split_names(settings.after, known)]
    for place in indices:
        if not cohort.onsets_of[place]:
            raise InputError(f"Nobody's {names[place]} began while they were observed, so there is nobody to follow.")
    asked = [name for name in split_names(settings.adjust_for, cohort.variables) if name.lower() not in ("age", SEX)]
    named = (characteristic_named(cohort, name, "--adjust-for") for name in asked)
    covariates = [each.name for each in named if each.condition is None]  # Earlier conditions are always adjusted for.
    levels = sum(len(cohort.variables[name] or "1") for name in covariates)
    limits.refuse_above(limits.COVARIATE_COLUMNS, levels, "levels to adjust for", "Give --adjust-for fewer.")
    return list(dict.fromkeys(indices)), list(dict.fromkeys(covariates))


def _follow(
    cohort: Cohort, condition: int, covariates: list[str], years: np.ndarray, windows: np.ndarray, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    names, limited_to = np.array([*cohort.conditions["condition"], DEATH], object), sex_codes(cohort.conditions["sex"])
    times = np.union1d(years, (years.max() * np.arange(1, _CURVE_POINTS) / _CURVE_POINTS).round(4))
    coarse = coarse_edges(windows)
    fine = np.union1d(fine_edges(times, len(names)), coarse)
    arguments = fit_propensity(cohort, condition, covariates), fine, coarse, windows, limited_to, seed
    by_side, by_block, exposure = sum_over_shards(_count, cohort.shards, *arguments, label=f"After {names[condition]}")

    outcomes = np.delete(np.arange(len(names) - (not exposure.events[..., -1].any())), condition)
    exits = Exits(*(each[..., outcomes] for each in exits_from(by_side, fine, limited_to)))
    weighted = Exits(
        *(
            each[..., outcomes].reshape(_BLOCKS, 2, *each.shape[1:-1], -1)
            for each in exits_from(by_block, coarse, limited_to)
        )
    )
    starts = np.append(0, np.searchsorted(fine, coarse) + 1)
    summed = Exits(*(np.add.reduceat(each, starts, axis=-2) for each in exits))
    counted = Exits(*(each[:, _PLAIN] for each in summed))
    comparators = summed.at(_COMPARATORS, _ONCE_EACH).events
    tables = [*cohort_ratios(exposure, windows, outcomes), *matched_ratios(weighted, counted, comparators, windows)]
    ratios = pd.concat(tables).sort_index(kind="stable")
    ratios.insert(0, "outcome", names[outcomes][ratios.index])
    ratios.insert(0, "after", names[condition])
    curves = grid(after=[names[condition]], outcome=names[outcomes], years=times)
    return curves.assign(**_risks(exits, np.searchsorted(fine, times))), ratios


def _risks(exits: Exits, intervals: np.ndarray) -> dict[str, np.ndarray]:
    diagnosed, comparators = exits.at(_DIAGNOSED, _PLAIN), exits.at(_COMPARATORS, _MATCHED)
    columns = {
        "at_risk": diagnosed.at_risk,
        "comparison_risk": cumulative_incidence(comparators)[0],
        "people": np.broadcast_to(diagnosed.at_risk[0], diagnosed.at_risk.shape),
        "events": diagnosed.events.cumsum(axis=0),
        "comparison_people": np.ceil(exits.at(_COMPARATORS, _ONCE_EACH).events.cumsum(axis=0).round(5)),
    }
    risks = with_limits("risk", cumulative_incidence(diagnosed)[:, intervals].swapaxes(1, 2), prefix="")
    return risks | {name: values[intervals].T.ravel() for name, values in columns.items()}


def _count(
    shard: Shard,
    propensity: Propensity,
    fine: np.ndarray,
    coarse: np.ndarray,
    windows: np.ndarray,
    limited_to: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, Exposure]:
    rows, conditions = matched(shard, propensity.condition, propensity.has_calendar), len(limited_to)
    side, uses = rows.is_diagnosed.astype(np.int64), np.bincount(rows.who, ~rows.is_diagnosed, len(shard)).clip(1)
    ways = np.column_stack([rows.weight, np.ones(len(side)), 1 / uses[rows.who]])
    overlap, block = propensity.overlap_weights(shard, rows), blocks_of(shard, seed, _BLOCKS)[rows.who]
    return (
        exit_sums(shard, rows, side, 2, ways, fine, conditions),
        exit_sums(
            shard, rows, 2 * block + side, 2 * _BLOCKS, np.column_stack([overlap, overlap**2]), coarse, conditions
        ),
        exposure_sums(shard, rows, propensity.condition, windows, limited_to),
    )
