"""Overlap weights, which make the diagnosed and their comparators alike in all that was known on the day."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from multimorbid.cohort import Cohort, Shard, counting, offsets_of
from multimorbid.compute import map_shards, sum_over_shards
from multimorbid.description.holders import columns_of, commonest
from multimorbid.description.person_time import SAME_DAY
from multimorbid.prognosis.matching import Matched, matched

_SAMPLE_ROWS = 100_000
"""Enough for a start from which one Newton step on everyone reaches the maximum."""
_KNOTS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
"""Quantiles at which a number's effect may bend, so that each straight piece has a tenth of the rows or more."""
_RECENT_YEARS = 1.0
"""Diagnoses come in runs, so those of the last year predict the next beyond the whole number held."""

_History = tuple[list[pd.Series], sparse.csr_array]
"""For each row: numbers and categories, and which conditions came earlier."""


@dataclass(frozen=True)
class Propensity:
    """A logistic model of being the one diagnosed, among matched rows."""

    condition: int
    has_calendar: bool
    covariates: list[str]
    columns: np.ndarray
    """For each condition its column, or -1."""
    knots: tuple[np.ndarray, ...] = ()
    coefficients: np.ndarray | None = None

    def overlap_weights(self, shard: Shard, rows: Matched) -> np.ndarray:
        """Each row's weight times the chance that it would have been on the other side."""
        if self.coefficients is None:
            return rows.weight
        return rows.weight * np.abs(
            rows.is_diagnosed - expit(self.design(self.history(shard, rows)) @ self.coefficients)
        )

    def history(self, shard: Shard, rows: Matched) -> _History:
        episodes, size = shard.episodes, len(rows.who)
        counts = np.diff(episodes.offsets)[rows.who]
        episode = np.repeat(episodes.offsets[rows.who], counts) + counting(counts)
        since = np.repeat(rows.age, counts) - episodes.onset[episode]
        earlier = np.flatnonzero((since > 0) & (episodes.first[episode] == 1))
        row, episode = np.repeat(np.arange(size), counts)[earlier], episode[earlier]
        is_recent = (since[earlier] <= _RECENT_YEARS) & (episodes.prevalent[episode] == 0)
        measures = [
            rows.age,
            shard.sex[rows.who],
            np.bincount(row, minlength=size),
            np.bincount(row, is_recent, size),
        ]
        measures += [shard.birth[rows.who] + rows.age] * self.has_calendar
        column = self.columns[episodes.condition[episode]]
        row, column = row[column >= 0], column[column >= 0]
        had = sparse.csr_array((np.ones(len(row)), column, offsets_of(row, size)), (size, self.columns.max() + 1))
        # A value taken on the day of the diagnosis may be part of its work-up, which comparators do not get.
        known = shard.values_at(rows.who, rows.age - SAME_DAY, self.covariates)
        return [*map(pd.Series, measures), *(known[name] for name in self.covariates)], had

    def design(self, history: _History) -> sparse.csr_array:
        """A number enters as a broken line, and a blank as a level of its own."""
        measures, had = history
        dense, levels = [np.ones((had.shape[0], 1))], []
        for values, knots in zip(measures, self.knots, strict=True):
            if isinstance(values.dtype, pd.CategoricalDtype):
                levels.append(
                    sparse.eye_array(len(values.cat.categories) + 1, format="csr")[values.cat.codes.to_numpy()]
                )
            else:
                numbers = values.to_numpy(float)[:, None]
                dense += [np.nan_to_num(((numbers - knots[:-1]) / np.diff(knots)).clip(0, 1)), np.isnan(numbers)]
        return sparse.hstack([sparse.csr_array(np.hstack(dense)), *levels, had], format="csr")


def fit_propensity(cohort: Cohort, condition: int, covariates: list[str]) -> Propensity:
    """Fitted to a sample, with one further Newton step on everyone. Each coefficient has a standard normal prior."""
    columns = columns_of(commonest(cohort.people_with), len(cohort.conditions))
    model, sample = Propensity(condition, cohort.has_calendar, covariates, columns), []
    for rows, history in map_shards(_rows_and_history, cohort.shards, model):
        sample.append((rows, history))
        if sum(len(rows.who) for rows, _ in sample) >= _SAMPLE_ROWS:
            break
    rows = Matched(*map(np.concatenate, zip(*(rows for rows, _ in sample), strict=True)))
    if rows.is_diagnosed.all():
        return model
    measures, had = zip(*(history for _, history in sample), strict=True)
    history = [pd.concat(each) for each in zip(*measures, strict=True)], sparse.vstack(had, format="csr")
    model = replace(model, knots=tuple(map(_knots, history[0])))
    design = model.design(history)
    solver = LogisticRegression(solver="newton-cholesky", fit_intercept=False, tol=1e-8)
    coefficients = solver.fit(design, rows.is_diagnosed, rows.weight).coef_[0]
    model = replace(model, coefficients=coefficients)
    if len(sample) == len(cohort.shards):
        return model
    chance = expit(design @ coefficients)
    information = (design.T @ design.multiply((rows.weight * chance * (1 - chance))[:, None])).toarray()
    score, diagonal = sum_over_shards(_score, cohort.shards, model)
    information *= diagonal[0] / information[0, 0]
    # A column that the sample hardly has would otherwise be stepped too far.
    np.fill_diagonal(information, information.diagonal() + (diagonal - 2 * information.diagonal()).clip(0) + 1)
    return replace(model, coefficients=coefficients + np.linalg.solve(information, score - coefficients))


def _knots(values: pd.Series) -> np.ndarray:
    numbers = np.zeros(0) if isinstance(values.dtype, pd.CategoricalDtype) else values.dropna().to_numpy(float)
    return np.unique(np.quantile(numbers, _KNOTS, method="nearest")) if len(numbers) else np.zeros(1)


def _rows_and_history(shard: Shard, model: Propensity) -> tuple[Matched, _History]:
    rows = matched(shard, model.condition, model.has_calendar)
    return rows, model.history(shard, rows)


def _score(shard: Shard, model: Propensity) -> tuple[np.ndarray, np.ndarray]:
    """The gradient of the log-likelihood, and the diagonal of the information."""
    rows, history = _rows_and_history(shard, model)
    design = model.design(history)
    chance = expit(design @ model.coefficients)
    return (rows.weight * (rows.is_diagnosed - chance)) @ design, (rows.weight * chance * (1 - chance)) @ design.power(
        2
    )
