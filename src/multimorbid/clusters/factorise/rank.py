"""The rank at which clusters best predict the pairs of held-out people."""

from typing import NamedTuple

import numpy as np

from multimorbid import limits, progress
from multimorbid.clusters.factorise.pair_fit import fit_pairs, leading_vectors, ward_start
from multimorbid.clusters.factorise.pair_table import PairCounts, PairTable
from multimorbid.clusters.onsets import BLOCKS
from multimorbid.compute import map_tasks

_FOLDS = 4  # Divides BLOCKS. Each further fold is one more fit at every rank.
# Each rung is about a quarter above the last. The gaps beside the best are then halved.
_LADDER = (1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 33, 42, 53, 67, 84, 105, 130, 160, limits.RANK)
_ALWAYS_TRIED = 6  # The lowest ranks may gain nothing, so a fall among them does not end the search.
_WORTH = 0.03
"""One more cluster must add this share of what the average cluster does. With millions of people, any would pass."""
_LEAST_GAIN = 2e-4
"""In log-likelihood for each pair. With millions of people, any trace of structure is significant."""
_SMOOTHING = 0.01
"""The chance kept for pairs that the training people never showed. Without it, one such pair would decide."""


class Fold(NamedTuple):
    training: PairTable
    held_out: np.ndarray
    vectors: np.ndarray

    def gain(self, rank: int) -> float:
        fit = fit_pairs(self.training, ward_start(self.vectors, rank), rank)
        return held_out_gain(fit.predicted(self.training.background), self.training, self.held_out)


def held_out_gain(predicted: np.ndarray, training: PairTable, held_out: np.ndarray) -> float:
    """The mean log-likelihood of a held-out pair under `predicted`, less that under the background alone."""
    margins = training.found.sum(axis=1) + 1
    floor = np.outer(margins, margins * (_SMOOTHING / margins.sum() ** 2))
    better, plain = (table / (table.sum() + 1e-9) + floor for table in (predicted, training.background))
    return float((held_out * np.log(better / plain)).sum(dtype=float) / (held_out.sum(dtype=float) + 1e-9))


def choose_rank(counts: PairCounts, seed: int) -> dict[str, np.ndarray]:
    """Each `rank` tried with its `held_out` and `held_out_se`, and the one `chosen`: 0 if there is no structure."""
    most = min(counts.conditions // 2, limits.RANK)
    fold_of = np.random.default_rng([seed, 1]).permutation(BLOCKS) % _FOLDS

    def fold(at: int) -> Fold:
        training = counts.table(fold_of != at)
        return Fold(training, counts.table(fold_of == at).found, leading_vectors(training, most))

    folds = list(map_tasks(fold, range(_FOLDS)))
    gains: dict[int, np.ndarray] = {}

    def best_after(rank: int) -> int:
        gains[rank] = np.array(list(map_tasks(lambda fold: fold.gain(rank), folds)))
        return max(sorted(gains), key=lambda rank: gains[rank].mean() / rank**_WORTH)

    with progress.bar("Choosing the rank", None):
        for rank in sorted({min(rung, most) for rung in _LADDER}):
            best = best_after(rank)
            if rank >= _ALWAYS_TRIED and sum(tried > best for tried in gains) >= 2:
                break
        while (between := _untried_beside(best, sorted(gains))) is not None:
            best = best_after(between)

    ranks = [0, *sorted(gains)]
    by_fold = np.array([np.zeros(_FOLDS), *(gains[rank] for rank in ranks[1:])])
    mean, error = by_fold.mean(axis=1), by_fold.std(axis=1, ddof=1) / np.sqrt(_FOLDS)
    at = ranks.index(best)
    is_real = mean[at] > max(2 * error[at], _LEAST_GAIN)
    # The curve is flat at its top, so take the smallest rank that is within a standard error of the best.
    shortfall = by_fold[at] - by_fold
    close = shortfall.mean(axis=1) <= shortfall.std(axis=1, ddof=1) / np.sqrt(_FOLDS)
    chosen = ranks[close.argmax()] if is_real else 0
    return {"rank": np.array(ranks), "held_out": mean, "held_out_se": error, "chosen": np.array(chosen)}


def _untried_beside(best: int, tried: list[int]) -> int | None:
    """The middle of the wider gap next to the best rank."""
    at = tried.index(best)
    neighbour = max(tried[max(at - 1, 0) : at + 2], key=lambda rank: abs(rank - best))
    return (best + neighbour) // 2 if abs(neighbour - best) > 1 else None
