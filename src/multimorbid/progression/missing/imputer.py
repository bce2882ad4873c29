"""Draw missing covariates given the other covariates and what happened to each person.

The outcomes enter as White and Royston (2009) advise: whether each happened, and its cumulative baseline hazard.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.compute import sum_over_shards
from multimorbid.network import Design, Levels, Network, profiles_of
from multimorbid.progression.design.changing import follow_up

_MOST_CELLS = 20_000_000  # Of the table that the imputer learns from.
_FEW_VALUES = 12
_ROUNDS = 5  # Of chained equations. It is the default of R's mice.


def incomplete(cohort: Cohort, design: Design) -> list[str]:
    """The covariates to impute. Sex decides who can have a condition, so it is left as recorded."""
    names = [
        name
        for name, levels in design.variables.items()
        if name in cohort.covariates and name not in (*design.changing, "sex") and (levels is None or levels[1:])
    ]
    lacking = sum_over_shards(_lacking, cohort.shards, names)
    return [name for name, people in zip(names, lacking, strict=True) if people]


def _lacking(shard: Shard, names: list[str]) -> np.ndarray:
    return shard.covariates[names][np.diff(shard.periods.offsets) > 0].isna().sum().to_numpy(np.int64)


@dataclass(frozen=True)
class _Predictors:
    """All that is known of everybody."""

    design: Design
    imputed: list[str]
    node_of: np.ndarray
    hazards: np.ndarray
    """Whole ages × the conditions and death: cumulative, for an average person with no conditions."""

    @classmethod
    def of(cls, network: Network, imputed: list[str], node_of: np.ndarray) -> Self:
        ages = np.arange(limits.AGE) + 0.5
        profiles = pd.DataFrame(dict.fromkeys([*network.design.variables, "entry_age"], np.nan) | {"age": ages})
        rates = network.rates(profiles, np.zeros((len(ages), len(network.conditions)), bool))
        rates = np.column_stack([rates[:, network.numbering.onsets], rates[:, network.numbering.death]])
        return cls(network.design, imputed, node_of, np.pad(rates.cumsum(axis=0), [(1, 0), (0, 0)]))

    def of_people(self, shard: Shard) -> np.ndarray:
        (start, end), episodes = (np.nan_to_num(ages)[:, None] for ages in follow_up(shard)), shard.episodes
        onset, node = np.full((len(shard), self.hazards.shape[1]), np.inf), self.node_of[episodes.condition]
        first = (episodes.first == 1) & (node >= 0)
        onset[owners(episodes.offsets)[first], node[first]] = episodes.onset[first]
        onset[:, -1] = shard.death
        ages = np.arange(len(self.hazards))
        hazards = [
            np.interp(until, ages, cumulative) - np.interp(start[:, 0], ages, cumulative)
            for until, cumulative in zip(onset.clip(start, end).T, self.hazards.T, strict=True)
        ]
        profiles = profiles_of(shard)
        others = [factor.columns(profiles) for factor in self.design.inputs if factor.variable not in self.imputed]
        return np.column_stack([*others, onset <= start, (start < onset) & (onset <= end), *hazards])


class _Imputer:
    """Chained linear regressions, after which each category is drawn from a multinomial regression."""

    def __init__(self, predictors: _Predictors, values: pd.DataFrame, known: np.ndarray, seed: list[int]) -> None:
        from sklearn.experimental import enable_iterative_imputer  # noqa: F401
        from sklearn.impute import IterativeImputer
        from sklearn.preprocessing import StandardScaler

        self._predictors, self._seed = predictors, seed
        self._levels = {name: _levels_of(values[name], predictors.design) for name in predictors.imputed}
        numbers = values[[name for name, levels in self._levels.items() if levels is None]]
        # A mistyped value is held within the design's range here, as it is in the rates.
        self._bounds = {
            name: tuple(np.clip(numbers[name].agg(["min", "max"]), *predictors.design.ranges[name])) for name in numbers
        }
        ends = np.cumsum([0, *(1 if levels is None else len(levels) for levels in self._levels.values())])
        self._places = {name: np.arange(*span) for name, *span in zip(self._levels, ends, ends[1:], strict=False)}

        # Each imputation learns from a resample, so that they differ by what is not known of the regressions too.
        rows = np.random.default_rng(seed).integers(len(values), size=len(values))
        values, table = values.iloc[rows], self._table(values, known)[rows]
        self._scaler = StandardScaler().fit(table)
        self._chain = IterativeImputer(
            sample_posterior=True,
            skip_complete=True,
            keep_empty_features=True,
            max_iter=_ROUNDS if predictors.imputed[1:] else 1,
            random_state=_random_state(seed),
        )
        filled = self._chain.fit_transform(self._scaler.transform(table))
        self._choosers = {
            name: _chooser(np.delete(filled, self._places[name], axis=1), pd.Index(levels).get_indexer(values[name]))
            for name, levels in self._levels.items()
            if levels is not None
        }

    def _table(self, values: pd.DataFrame, known: np.ndarray) -> np.ndarray:
        blocks = []
        for name, levels in self._levels.items():
            if levels is None:
                blocks.append(values[name].clip(*self._bounds[name]).to_numpy())
            else:
                marks = np.equal.outer(pd.Index(levels).get_indexer(values[name]), np.arange(len(levels)))
                blocks.append(np.where(values[[name]].isna(), np.nan, marks))
        return np.column_stack([*blocks, known])

    def completed(self, shard: Shard) -> Shard:
        values = shard.covariates[list(self._levels)].copy()
        rows = np.flatnonzero(values.isna().any(axis=1))
        if not len(rows):
            return shard
        chain, state = deepcopy(self._chain), _random_state([*self._seed, int(shard.key[0])])
        chain.random_state_ = state
        table = self._table(values.iloc[rows], self._predictors.of_people(shard)[rows])
        filled = chain.transform(self._scaler.transform(table))
        for name, levels in self._levels.items():
            place, lacks = self._places[name], values[name].iloc[rows].isna().to_numpy()
            if levels is None:
                drawn = (filled[:, place[0]] * self._scaler.scale_[place] + self._scaler.mean_[place]).clip(
                    *self._bounds[name]
                )
            else:
                chooser = self._choosers[name]
                chances = chooser.predict_proba(np.delete(filled, place, axis=1)).cumsum(axis=1)[:, :-1]
                drawn = np.array(levels)[chooser.classes_[(chances < state.random((len(rows), 1))).sum(axis=1)]]
            values.loc[rows[lacks], name] = drawn[lacks]
        return shard.with_covariates(values)


def _levels_of(values: pd.Series, design: Design) -> list[Any] | None:
    """What a category, or a number with few values, may be drawn from. A level too rare for a term is never drawn."""
    levels = [each.levels for each in design.inputs if isinstance(each, Levels) and each.variable == values.name]
    if isinstance(values.dtype, pd.CategoricalDtype):
        return list(levels[0])
    return sorted(values.dropna().unique()) if levels or values.nunique() <= _FEW_VALUES else None


def _chooser(table: np.ndarray, level: np.ndarray) -> Any:
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LogisticRegression

    if len(np.unique(level[level >= 0])) < 2:
        return DummyClassifier().fit(table[:1], [max(level.max(), 0)])
    return LogisticRegression(max_iter=1_000).fit(table[level >= 0], level[level >= 0])


def _random_state(seed: list[int]) -> np.random.RandomState:
    return np.random.RandomState(np.random.MT19937(seed))


def imputed_cohorts(
    cohort: Cohort, network: Network, node_of: np.ndarray, names: list[str], count: int, seed: int
) -> Iterator[Cohort]:
    predictors, values, known = _Predictors.of(network, names, node_of), [], []
    for shard in (part.load() for part in cohort.shards):  # Any run of shards is a random sample.
        followed = np.diff(shard.periods.offsets) > 0
        values.append(shard.covariates.loc[followed, names])
        known.append(predictors.of_people(shard)[followed])
        if sum(each.size for each in known) >= _MOST_CELLS:
            break
    sample = pd.concat(values, ignore_index=True), np.concatenate(known)
    for number in range(count):
        yield cohort.map(_Imputer(predictors, *sample, [seed, number]).completed)
