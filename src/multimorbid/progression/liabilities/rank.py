"""How many liabilities there are: more are added for as long as the evidence rises."""

import numpy as np

from multimorbid.progression.liabilities.low_rank import LowRank, Pairs, fit_low_rank

_PAIRS_A_LOADING = 2  # With one, the loadings could fit every pair, and no link could stand out.
_TRIES_PAST_THE_BEST = 2
_LEAST_GAIN = np.log(20)  # The Bayes factor that is commonly called strong evidence.
_FAINTEST = 0.03  # A liability must add this to some log ratio. With millions of people, any trace has evidence.
_TYPICAL_SQUARE = 0.1  # Of a shared log ratio. A start shrinks noisier pairs by it.
_ALIKE, _ABOVE_NOISE = 0.5, 2.0
"""Axes are tried together if each has this share of the leading one's size, and is so many times the most negative."""
_FIRST_TOGETHER = 4  # Where not all liabilities can be kept, a few at a time find the stronger ones.


def best_low_rank(pairs: Pairs, most: int) -> LowRank:
    """Among liabilities of like size, one alone can gain nothing, since the others' pairs then pass for links."""
    best = latest = fit_low_rank(pairs, np.zeros((pairs.shape[1], 0)), np.zeros((pairs.shape[0], 0)))
    most = min(most, identified(pairs))
    while latest.rank < most:
        columns, start = _next_columns(pairs, latest)[:, : most - latest.rank], latest
        several = [min(columns.shape[1], _FIRST_TOGETHER), columns.shape[1]] if start is best else []
        for count in dict.fromkeys([*several, 1]):
            if _is_better(latest := _extended(pairs, start, columns[:, :count]), best):
                best = latest
                break
        else:
            if latest.rank - best.rank >= _TRIES_PAST_THE_BEST:
                break
    return best


def _extended(pairs: Pairs, fit: LowRank, columns: np.ndarray) -> LowRank:
    effects = np.pad(columns, [(0, pairs.shape[0] - len(columns)), (0, 0)])
    return fit_low_rank(pairs, np.hstack([fit.loadings, columns]), np.hstack([fit.effects, effects]))


def _is_better(fit: LowRank, best: LowRank) -> bool:
    return fit.evidence - best.evidence > (fit.rank - best.rank) * _LEAST_GAIN and _weakest(fit.loadings) > _FAINTEST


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


def _next_columns(pairs: Pairs, fit: LowRank) -> np.ndarray:
    """The leading axes of what is left in both directions of a pair. A link is left in only one."""
    count, left = pairs.shape[1], np.full(pairs.shape, np.nan)
    net = pairs.log_ratio - fit.shared[pairs.row, pairs.parent]
    left[pairs.row, pairs.parent] = np.clip(net / (1 + pairs.variance / _TYPICAL_SQUARE), -1, 1)
    one, other = left[:count], left[:count].T
    both = np.where(np.isnan(one + other), np.fmax(one, other) / 2, np.where(np.abs(one) < np.abs(other), one, other))
    values, vectors = np.linalg.eigh(np.nan_to_num(both))
    clear = max(np.count_nonzero(values > max(_ALIKE * values[-1], -_ABOVE_NOISE * values[0])), 1)
    return (vectors * np.sqrt(values.clip(1e-3)))[:, ::-1][:, :clear]
