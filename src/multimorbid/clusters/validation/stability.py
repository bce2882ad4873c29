"""What survives when two halves of the people are fitted apart, each from its own start."""

from typing import NamedTuple

import numpy as np

from multimorbid.clusters.factorise.factoriser import Factoriser
from multimorbid.clusters.factorise.pair_table import PairTable
from multimorbid.clusters.onsets import BLOCKS
from multimorbid.clusters.validation.matching import match_rows, unit_rows
from multimorbid.compute import map_tasks
from multimorbid.confidence import t_95

_LEAST_STABILITY = 0.5
_LEAST_EXCESS = 2.0
_SCALINGS = 12


class Stability(NamedTuple):
    margins: np.ndarray
    stability: np.ndarray
    noise: np.ndarray


def unmeasured(weights: np.ndarray) -> Stability:
    return Stability(np.full_like(weights, np.nan), np.full(len(weights), np.nan), np.zeros(len(weights), bool))


def measure_stability(factoriser: Factoriser, weights: np.ndarray, splits: int, seed: int) -> Stability:
    """Stability is the mean cosine between a cluster's two halves, which share no person.

    A cluster is noise if that is low, or if what one half finds is not clearly commoner in the other than expected.
    """
    if not splits:
        return unmeasured(weights)
    random = np.random.default_rng([seed, 2])

    def both_halves(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tables = factoriser.counts.table(blocks), factoriser.counts.table(~blocks)
        fits = [factoriser.refit(len(weights), *half) for half in zip((blocks, ~blocks), tables, strict=True)]
        halves = np.array([fit[match_rows(weights, fit)[1]] for fit in fits])
        excess = [_excess(half / factoriser.rarity, other) for half, other in zip(halves, tables[::-1], strict=True)]
        return halves, np.array(excess)

    chosen = [random.permutation(BLOCKS) < BLOCKS // 2 for _ in range(splits)]
    halves, excess = map(np.array, zip(*map_tasks(both_halves, chosen, label="Resampling"), strict=True))
    stability = np.mean([(unit_rows(first) * unit_rows(second)).sum(axis=1) for first, second in halves], axis=0)
    # A half strays from the whole as far as the whole does from the truth.
    errors = np.sqrt(((halves - weights) ** 2).mean(axis=(0, 1)))
    freedom = 1 / (1 / splits + 1 / (BLOCKS - 1))
    noise = (stability < _LEAST_STABILITY) | (excess.mean(axis=(0, 1)) < _LEAST_EXCESS)
    return Stability(t_95(freedom) * errors, stability.clip(0, 1), noise)


def _excess(factors: np.ndarray, table: PairTable) -> np.ndarray:
    """Standard errors by which a cluster's pairs outnumber the background, scaled to each condition's total."""
    found, background = (each.sum(axis=1) + 1e-9 for each in table)
    scale = np.sqrt(found / background)
    for _ in range(_SCALINGS):
        scale = np.sqrt(scale * found / (table.background @ scale + 1e-9))
    excess = _quadratic(factors, table.found) - _quadratic(factors * scale, table.background)
    # Each pair is in the table twice, and its closeness squared averages 1/√2 of its closeness.
    return excess / np.sqrt(np.sqrt(2) * _quadratic(factors**2 * scale, table.background) + 1e-30)


def _quadratic(rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    return ((rows @ table) * rows).sum(axis=1)
