"""How many liabilities there are: one more is added for as long as the evidence rises."""

import numpy as np
from scipy.linalg import eigh

from multimorbid.progression.liabilities.low_rank import LowRank, Pairs, fit_low_rank

_PAIRS_A_LOADING = 2  # With one, the loadings could fit every pair, and no link could stand out.
_TRIES_PAST_THE_BEST = 2
_LEAST_GAIN = np.log(20)  # The Bayes factor that is commonly called strong evidence.
_FAINTEST = 0.03  # A liability must add this to some log ratio. With millions of people, any trace has evidence.
_TYPICAL_SQUARE = 0.1  # Of a shared log ratio. A start shrinks noisier pairs by it.


def best_low_rank(pairs: Pairs, most: int) -> LowRank:
    best = latest = fit_low_rank(pairs, np.zeros((pairs.shape[1], 0)), np.zeros((pairs.shape[0], 0)))
    for rank in range(1, min(most, identified(pairs)) + 1):
        column = _next_column(pairs, latest)
        effects = np.column_stack([latest.effects, np.pad(column, (0, pairs.shape[0] - len(column)))])
        latest = fit_low_rank(pairs, np.column_stack([latest.loadings, column]), effects)
        added = rank - best.loadings.shape[1]
        if latest.evidence - best.evidence > added * _LEAST_GAIN and _weakest(latest.loadings) > _FAINTEST:
            best = latest
        elif added >= _TRIES_PAST_THE_BEST:
            break
    return best


def identified(pairs: Pairs) -> int:
    """The most liabilities that leave two unordered pairs of conditions for each free loading."""
    known = np.zeros(pairs.shape, bool)
    known[pairs.row, pairs.parent] = True
    known = known[: pairs.shape[1]] | known[: pairs.shape[1]].T
    conditions = known.any(axis=0).sum()
    ranks = np.arange(1, conditions)
    return int(np.sum(_PAIRS_A_LOADING * (conditions * ranks - ranks * (ranks - 1) / 2) <= known.sum() / 2))


def _weakest(loadings: np.ndarray) -> float:
    """The most that the least principal axis adds to a pair's log ratio."""
    axis = loadings @ np.linalg.eigh(loadings.T @ loadings)[1][:, 0]
    return np.sort(np.abs(axis))[-2:].prod()


def _next_column(pairs: Pairs, fit: LowRank) -> np.ndarray:
    """The leading axis of what is left in both directions of a pair. A link is left in only one."""
    count, left = pairs.shape[1], np.full(pairs.shape, np.nan)
    net = pairs.log_ratio - fit.shared[pairs.row, pairs.parent]
    left[pairs.row, pairs.parent] = np.clip(net / (1 + pairs.variance / _TYPICAL_SQUARE), -1, 1)
    one, other = left[:count], left[:count].T
    both = np.where(np.isnan(one + other), np.fmax(one, other) / 2, np.where(np.abs(one) < np.abs(other), one, other))
    value, vector = eigh(np.nan_to_num(both), subset_by_index=[count - 1, count - 1])
    return vector[:, 0] * np.sqrt(max(value[0], 1e-3))
