"""What survives when two halves of the people are fitted apart, each from its own start."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from multimorbid.clusters.factorise.factoriser import Factoriser
from multimorbid.clusters.factorise.pair_table import PairTable
from multimorbid.clusters.onsets import BLOCKS
from multimorbid.clusters.strata import rarity_of
from multimorbid.clusters.validation.matching import match_rows, unit_rows
from multimorbid.compute import map_tasks
from multimorbid.confidence import t_95

_LEAST_STABILITY = 0.5  # The cosine of two equally weighted clusters that share half of their conditions.
_LEAST_EXCESS = 2.0  # Standard errors: the usual test at about 5%.
_SCALINGS = 12  # Rounds of proportional fitting, which converges geometrically.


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
        rescaled = halves * [[_rarity_in(half, factoriser) / factoriser.rarity] for half in (blocks, ~blocks)]
        return rescaled / rescaled.sum(axis=2, keepdims=True), np.array(excess)

    chosen = [random.permutation(BLOCKS) < BLOCKS // 2 for _ in range(splits)]
    halves, excess = map(np.array, zip(*map_tasks(both_halves, chosen, label="Resampling"), strict=True))
    stability = np.mean([(unit_rows(first) * unit_rows(second)).sum(axis=1) for first, second in halves], axis=0)
    noise = (stability < _LEAST_STABILITY) | (excess.mean(axis=(0, 1)) < _LEAST_EXCESS)
    return Stability(_margins(halves - weights, splits), stability.clip(0, 1), noise)


def _margins(strays: np.ndarray, splits: int) -> np.ndarray:
    """From splits × halves × weights. A half strays from the whole as far as the whole does from the truth.

    No weight is negative, so noise moves some from a cluster's members to other conditions. That bias goes as 1 / √n,
    which makes it √2 times as large in a half. Where it is large, all of an interval's 5% of misses fall on one side.
    """
    errors, bias = strays.std(axis=(0, 1)), np.abs(strays.mean(axis=(0, 1))) / (np.sqrt(2) - 1)
    freedom = 1 / (1 / splits + 1 / (BLOCKS - 1))
    return np.maximum(t_95(freedom) * errors, bias + stdtrit(freedom, 0.95) * errors)


def _rarity_in(blocks: np.ndarray, factoriser: Factoriser) -> np.ndarray:
    """More onsets by chance mean more pairs but less rarity, so a fixed rarity would overstate the errors."""
    people, onsets = factoriser.counts.totals(blocks)
    return rarity_of(max(people, 1), np.maximum(onsets, 1))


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
